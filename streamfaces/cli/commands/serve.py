import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamfaces.cli.console import counted, echo, eprint, stopping_on_signal
from streamfaces.cli.options import FILE
from streamfaces.cli.outputs import warn_if_unready
from streamfaces.cli.view import POLL_SECONDS, service_in_page, token_from_environment
from streamfaces.system.extras import require

if TYPE_CHECKING:
    from streamfaces.recording.recorder import Recorder
    from streamfaces.server.access import Access
    from streamfaces.service.config import CameraConfig, Config, ServerConfig
    from streamfaces.service.delivery import Courier
    from streamfaces.service.service import Service


@click.command()
@click.argument("path", metavar="CONFIG", type=FILE)
@click.option("--check", is_flag=True, help="Only check the configuration.")
def serve(path: Path, check: bool) -> None:
    """Watch the cameras of a TOML file, as a service.

    It serves the page and an API, and tells MQTT and webhooks who comes and goes. The least that CONFIG holds:

    \b
        model = "home.h5"
        [cameras.door]
        source = "rtsp://user:password@camera/stream"
    """
    from streamfaces.recognizer import Recognizer
    from streamfaces.service.config_file import read_config
    from streamfaces.service.delivery import delivering
    from streamfaces.service.service import Service
    from streamfaces.system.process_settings import single_threaded, use_one_heap

    config = read_config(path)
    access = _access(config.server)
    if config.mqtt:
        require("paho.mqtt", "mqtt")
    if check:
        echo(f"{path} is in order, with {counted(len(config.cameras), 'camera')}.")
        return
    use_one_heap()
    with ExitStack() as stack:
        stack.enter_context(single_threaded())  # once, which saves switching for every frame
        recognizer = Recognizer.open(config.model)
        service = stack.enter_context(Service(recognizer, learn=config.learn, wrong_names=config.wrong_names))
        stack.enter_context(stopping_on_signal(service.stop))
        for name, camera in config.cameras.items():
            service.add_camera(camera.source, name=name, patient=True, recorder=_recorder(camera))
        if config.history:
            service.keep_history(config.history.keep)
        people = counted(len(recognizer.people), "person", "people")
        eprint(f"Watching {counted(len(service.cameras), 'camera')} with {config.model}, which knows {people}.")
        warn_if_unready(recognizer.model)
        if sys.stdout.isatty():  # a log would keep names that `forget` cannot reach
            service.listeners.append(lambda camera, event, line: echo(f"{camera.name}: {event.in_words()}"))
        stack.enter_context(service_in_page(service, access, browser=False, logged=not sys.stderr.isatty()))
        stack.enter_context(delivering(_couriers(config, service)))
        service.run()
        with recognizer.store.following_file(autosave=False):
            while not service.stopped:  # every source was a file
                time.sleep(POLL_SECONDS)
    eprint("Stopped.")


def _access(server: ServerConfig) -> Access:
    from streamfaces.server.access import Access, tls_context

    tls = tls_context(server.certificate, server.key) if server.certificate else None
    token = token_from_environment() if server.token is None else server.token
    return Access(server.host, server.port, token, tls)


def _recorder(camera: CameraConfig) -> Recorder | None:
    from streamfaces.recording.recorder import Recorder
    from streamfaces.service.config import DEFAULT_ROLL_TIME

    options = camera.recording_options
    if not any(options.get(name) for name in ("roll_size", "roll_time", "keep_size", "keep_time")):
        options["roll_time"] = DEFAULT_ROLL_TIME  # only a series of files can go on after a restart
    return Recorder(camera.record, **options) if camera.record else None


def _couriers(config: Config, service: Service) -> list[Courier]:
    from streamfaces.service.webhooks import Webhook

    couriers: list[Courier] = [Webhook(hook, number, service.events) for number, hook in enumerate(config.webhooks, 1)]
    if config.mqtt:
        from streamfaces.service.mqtt import Mqtt

        couriers.append(Mqtt(config.mqtt, service))
    return couriers
