"""Still pictures from a video: one poster, or frames for the image workers to read."""

from pydantic import BaseModel, Field

from enrichd import Handles, Unprocessable, Work, Worker
from enrichd_workers.media import ffmpeg, picture
from enrichd_workers.media.probe import probe

_NO_FRAME = "No frame of the video can be decoded. It is damaged or cut short."


class VideoPosterFrame(Worker):
    """One upright picture that stands for a video."""

    # No `prepare`: it runs by default, and a machine without ffmpeg must still take other files.
    handles = Handles(mime_types=["video/*"])

    class Config(BaseModel):
        size: int = Field(default=1280, ge=16, le=8192, description="The longest side, in pixels.")
        position: float = Field(default=1 / 3, ge=0, le=1, description="How far into the video to look.")

    def execute(self, work: Work) -> None:
        media = probe(work)
        if not (video := media.video):
            return
        poster = work.scratch() / "poster.jpg"
        output = [
            *("-map", f"0:{video.index}", "-vf", picture.filters(video, self.config.size, jpeg=True)),
            *("-frames:v", "1", "-q:v", "3", "-f", "mjpeg", f"file:{poster}"),
        ]
        # There may be no frame at the position: the sound can outlast the picture, or the file be cut short.
        for time in dict.fromkeys([round((media.duration or 0) * self.config.position, 3), 0]):
            try:
                ffmpeg.convert(work, output, start=time, video=True)
            except Unprocessable:
                if time == 0:
                    raise
                continue
            if poster.stat().st_size:
                work.derive("poster", poster, mime_type="image/jpeg", preview=True, properties={"time": time})
                return
        raise Unprocessable(_NO_FRAME)


class VideoFrameExtract(Worker):
    """A video's frames, each with its time, for the image workers to read."""

    handles = Handles(mime_types=["video/*"])
    timeout_seconds = 2 * 3600

    class Config(BaseModel):
        frames_per_second: float = Field(
            default=1, ge=0.0001, le=1000, description="0.1 is one in ten seconds."
        )
        every_frame: bool = Field(default=False, description="Takes all frames, whatever the rate.")
        size: int = Field(default=1920, ge=16, le=8192, description="The longest side, in pixels.")
        max_frames: int = Field(default=20_000, ge=1, description="A video that would give more is refused.")

    def prepare(self) -> None:
        ffmpeg.require()

    def execute(self, work: Work) -> None:
        media = probe(work)
        if not (video := media.video):
            return
        config = self.config
        steps = picture.filters(video, config.size, jpeg=True)
        rate = video.frame_rate or 0
        if not config.every_frame:
            # The first frame of each interval. The `fps` filter would repeat frames and hide their real times.
            slot = f"floor({{}}*{config.frames_per_second:f}+1e-6)"
            first_in_slot = f"isnan(prev_selected_t)+gt({slot.format('t')},{slot.format('prev_selected_t')})"
            steps, rate = f"select='{first_in_slot}',{steps}", min(rate, config.frames_per_second)
        self._check_count(rate * (media.duration or 0))

        folder = work.scratch()
        # Each frame's file is named by its time in milliseconds.
        named_by_time = ["-fps_mode", "vfr", "-enc_time_base", "1:1000", "-frame_pts", "1", "-f", "image2"]
        pattern = f"file:{str(folder).replace('%', '%%')}/frame_%d.jpg"
        limit = ["-frames:v", str(config.max_frames + 1)]
        output = ["-map", f"0:{video.index}", "-vf", steps, "-q:v", "3", *limit, *named_by_time, pattern]
        ffmpeg.convert(work, output, video=True)

        frames = sorted((int(file.stem.removeprefix("frame_")), file) for file in folder.glob("frame_*.jpg"))
        if not frames:
            raise Unprocessable(_NO_FRAME)
        self._check_count(len(frames))  # A header can be missing or wrong.
        for milliseconds, file in frames:
            work.derive("frame", file, mime_type="image/jpeg", properties={"time": milliseconds / 1000})
            file.unlink()

    def _check_count(self, frames: float) -> None:
        if int(frames) > self.config.max_frames:
            raise Unprocessable(
                f"The video would give more than {self.config.max_frames:,} frames. "
                "Lower config.framesPerSecond or raise config.maxFrames."
            )
