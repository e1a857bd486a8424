from collections import Counter
from pathlib import Path

import click

from streamfaces.cli.console import echo, eprint, progress
from streamfaces.cli.options import FILE, overwrite_option
from streamfaces.system.outputs import VIDEO, check_outputs


@click.command()
@click.option("--output", type=FILE, default="streamfaces-demo.mp4", show_default=True, help="The video to write.")
@overwrite_option
def demo(output: Path, overwrite: bool) -> None:
    """See faces labelled, with no camera, weights or network."""
    from streamfaces.cli.video import labelled_video
    from streamfaces.demo import ENROLLED, FRAMES, portrait, scene
    from streamfaces.recognizer import Recognizer

    check_outputs([], (output, VIDEO), overwrite=overwrite)
    recognizer = Recognizer.create(detector="cascade", network="none")
    recognizer.enroll(ENROLLED, portrait("collins"))
    eprint(f"Enrolled {ENROLLED} from one photo. Watching her beside Grace Hopper, who is not enrolled.")
    labels = Counter[str]()
    with labelled_video(output, 30, live=False) as add, progress(FRAMES, "frames") as bar:
        for result in recognizer.watch(scene()):
            labels.update(face.name or "unknown" for face in result.faces)
            add(result)
            bar.update()
    for label, frames in labels.items():
        echo(f"{label}: {frames} of {FRAMES} frames")
    echo(f"Labelled video: {output}")
    eprint("Next, at a webcam: streamfaces watch home.h5")
