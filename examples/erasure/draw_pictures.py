"""Draws two made-up celebrities into ./celebrities, and three unlabelled snapshots into ./photos."""

from pathlib import Path

from PIL import Image, ImageDraw


def robot(pen: ImageDraw.ImageDraw) -> None:
    pen.line((200, 30, 200, 80), "dimgray", 8)
    pen.ellipse((185, 10, 215, 40), "red")
    pen.rectangle((120, 260, 280, 400), "steelblue", "black", 4)
    pen.rectangle((70, 140, 330, 200), "dimgray")
    pen.rounded_rectangle((90, 75, 310, 270), 20, "silver", "black", 4)
    for x in (120, 220):
        pen.ellipse((x, 115, x + 60, 175), "yellow", "black", 4)
        pen.ellipse((x + 20, 135, x + 40, 155), "black")
    for x in range(135, 260, 22):
        pen.rectangle((x, 210, x + 22, 245), "white", "black", 3)


def cat(pen: ImageDraw.ImageDraw) -> None:
    pen.ellipse((110, 250, 290, 460), "darkorange")
    pen.polygon((80, 170, 90, 30, 190, 110, 210, 110, 310, 30, 320, 170), "darkorange")
    pen.ellipse((70, 85, 330, 300), "orange")
    pen.polygon((185, 205, 215, 205, 200, 225), "deeppink")
    for side in (-1, 1):
        pen.ellipse((175 + 55 * side, 145, 225 + 55 * side, 190), "lightgreen")
        pen.ellipse((194 + 55 * side, 148, 206 + 55 * side, 187), "black")
        for lift in (-25, 0, 25):
            pen.line((200 + 35 * side, 230, 200 + 175 * side, 230 + lift), "black", 3)


def boat(pen: ImageDraw.ImageDraw) -> None:
    pen.polygon((50, 300, 350, 300, 300, 370, 100, 370), "saddlebrown")
    pen.polygon((205, 30, 205, 285, 340, 285), "white")
    pen.polygon((195, 80, 195, 285, 80, 285), "crimson")


def figure(subject) -> Image.Image:
    layer = Image.new("RGBA", (400, 400))
    subject(ImageDraw.Draw(layer))
    return layer


def portrait(subject) -> Image.Image:
    return Image.alpha_composite(Image.new("RGBA", (400, 400), "ivory"), figure(subject)).convert("RGB")


def snapshot(subject) -> Image.Image:
    """The subject out of doors, tilted and off centre."""
    scene = Image.new("RGB", (640, 480), "skyblue")
    pen = ImageDraw.Draw(scene)
    pen.rectangle((0, 340, 640, 480), "yellowgreen")
    pen.ellipse((20, 20, 100, 100), "gold")
    tilted = figure(subject).rotate(-9, Image.Resampling.BICUBIC)
    scene.paste(tilted, (150, 90), tilted)
    return scene


if __name__ == "__main__":
    pictures = {
        "celebrities/Rusty Bolt.png": portrait(robot),
        "celebrities/Captain Whiskers.png": portrait(cat),
        "photos/IMG_0001.jpg": snapshot(robot),
        "photos/IMG_0002.jpg": snapshot(cat),
        "photos/IMG_0003.jpg": snapshot(boat),
    }
    for name, picture in pictures.items():
        Path(name).parent.mkdir(exist_ok=True)
        picture.save(name)
