"""Whether anybody is in view, for when nobody needs to be followed or named."""

from streamfaces.faces.extractor import FaceExtractor
from streamfaces.faces.geometry import Detection
from streamfaces.live.scheduler import DetectionScheduler
from streamfaces.sources import Frame


class FaceSpotter:
    """Call it with each frame in turn. It looks no more often than a stream looks for new faces."""

    def __init__(self, extractor: FaceExtractor) -> None:
        self._extractor = extractor
        self._scheduler = DetectionScheduler()
        self._shape: tuple[int, ...] = ()
        self._faces: list[Detection] = []

    def __call__(self, frame: Frame) -> bool:
        image = frame.image
        if self._extractor.is_one_face(image):
            return True
        detector = self._extractor.detector
        if frame.gap or image.shape != self._shape:
            self._scheduler, self._shape = DetectionScheduler(), image.shape
            self._scheduler.region(image, frame.time, urgent=True)
            self._faces = detector.in_picture(image)
        elif region := self._scheduler.region(image, frame.time, urgent=False):
            still_there = [face for face in detector.near_each(image, self._faces) if face]
            self._faces = still_there or detector.in_region(image, region, [], self._scheduler.quick)
        return bool(self._faces)
