"""Audio and video, read and written by ffmpeg."""
