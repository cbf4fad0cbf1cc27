"""Image files as they really are: formats, depths, colour profiles and damage."""

import io
import struct

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from photo_support import encoded
from PIL import Image, ImageCms
from support import ROOT, python

from ssal_cli.project.store import Project
from ssal_cli.sources.decode import (
    Decoding,
    UnreadableImage,
    open_image,
    pixel_digest,
    to_rgb,
    to_square,
    white_for,
)
from ssal_cli.sources.preview import preview

P3 = imagecodecs.cms_profile(
    "rgb", whitepoint=(0.3127, 0.3290), primaries=(0.68, 0.32, 0.265, 0.69, 0.15, 0.06), gamma=2.2
)


def rgb(stored, white=65535):
    return np.asarray(to_rgb(open_image(stored), 64, white))


def tiff(values, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, values, **options)
    return file.getvalue()


def heic(image, **options):
    file = io.BytesIO()
    pillow_heif.from_pillow(image).save(file, quality=95, **options)
    return file.getvalue()


Y, X = np.mgrid[0:1:24j, 0:1:32j]
RAMP = np.dstack([X, Y, (X + Y) / 2])
TWELVE = (RAMP * 4095).round().astype("u2")


STORED_AS = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_all_eight_orientations_come_out_upright_in_training_and_previews(format):
    upright = np.zeros((32, 48, 3), np.uint8)
    upright[:16, :16] = 255
    for orientation, turn in STORED_AS.items():
        exif = Image.Exif()
        exif[274] = orientation
        stored = encoded(Image.fromarray(np.ascontiguousarray(turn(upright))), format, exif=exif)
        assert np.abs(rgb(stored) - upright.astype(int)).mean() < 4
        assert np.abs(rgb(preview(stored, 64, 255)) - upright.astype(int)).mean() < 4
        assert to_square(open_image(stored), Decoding(8))[:, 1, 1].min() > 200


@pytest.mark.parametrize(
    ("mode", "format"),
    [("L", "JPEG"), ("P", "PNG"), ("RGBA", "WEBP"), ("CMYK", "JPEG"), ("CMYK", "TIFF"), ("RGB", "BMP")],
)
def test_every_mode_keeps_its_colour(mode, format):
    image = Image.new("RGB", (8, 8), (204, 51, 0))
    expected = np.asarray(image.convert("L").convert("RGB") if mode == "L" else image, int)
    assert np.abs(rgb(encoded(image.convert(mode), format)) - expected).max() < 8


def test_twelve_bit_data_uses_the_whole_range_by_one_rule(ssal, tmp_path):
    ramp = np.linspace(0, 4095, 256).astype("<u2").reshape(16, 16)
    colour = np.dstack([ramp, ramp // 2, ramp // 4])
    files = {
        "grey.png": encoded(Image.fromarray(ramp)),
        "dim.tif": encoded(Image.fromarray(ramp // 2), "TIFF"),
    }
    files |= {"colour.png": imagecodecs.png_encode(colour), "colour.tif": tiff(colour)}
    (tmp_path / "deep").mkdir()
    for name, content in files.items():
        (tmp_path / "deep" / name).write_bytes(content)
    assert ssal("init", tmp_path / "deep")["pool"] == 4
    assert Project(ssal.project).state.white == 4095
    assert (rgb(files["grey.png"], 4095).max(), rgb(files["dim.tif"], 4095).max()) == (255, 127)
    for name in ("colour.png", "colour.tif"):
        assert np.abs(rgb(files[name], 4095) - colour * (255 / 4095)).max() <= 0.51


def test_init_names_what_it_skips_and_what_it_drops(ssal, photos):
    noise = np.random.default_rng(0).integers(0, 256, (16, 16, 5), np.uint8)
    whole = encoded(Image.fromarray(noise[..., :3].repeat(8, 0)), "JPEG")
    huge = bytearray(encoded(Image.new("L", (1, 1)), "BMP"))
    huge[18:26] = struct.pack("<II", 20_000, 20_000)
    files = {
        "cut.JPG": whole[:-400],
        "empty.png": b"",
        "huge.bmp": huge,
        "five.tif": tiff(noise, photometric="minisblack", planarconfig="contig"),
        "a.NEF": tiff(noise[..., :3]),
    }
    files |= {"four.tif": encoded(Image.fromarray(noise[..., :4]), "TIFF"), "Ünï code.JPEG": whole}
    files |= {"flat.png": encoded(Image.new("L", (16, 16), 9)), ".hidden.jpg": whole, ".cache/x.jpg": whole}
    files["twin.png"] = (photos / "red/000.png").read_bytes()
    for name, content in files.items():
        (photos / name).parent.mkdir(exist_ok=True)
        (photos / name).write_bytes(content)
    result = ssal("init", photos)
    assert (result["pool"], result["unreadable"], result["duplicates"], result["classes"]) == (64, 5, 1, [])
    for words in (
        "cut.JPG",
        "empty file",
        "150 megapixels",
        "5 channels",
        "a.NEF: camera RAW",
        "fourth channel dropped",
        "flat.png",
        "1 grey",
    ):
        assert words in ssal.stderr
    assert ssal("status", "--files")["files"]["duplicates"] == {"twin.png": "same as red/000.png"}
    assert (rgb(files["four.tif"]) == noise[..., :3]).all()
    assert all((photos / name).read_bytes() == content for name, content in files.items())
    assert ssal("add", photos)["unreadable"] == 5


@given(
    st.sampled_from(["JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF"]), st.integers(0, 400), st.binary(max_size=3)
)
def test_a_damaged_file_gives_pixels_or_a_reason(format, place, noise):
    whole = encoded(Image.linear_gradient("L").resize((24, 24)), format)
    try:
        outcome = to_square(open_image(whole[:place] + noise + whole[place + 3 :]), Decoding(8)).shape
    except UnreadableImage as reason:
        outcome = bool(str(reason))
    assert outcome in ((3, 8, 8), True)


def test_every_usual_suffix_joins_the_pool_and_lost_frames_are_said(ssal, tmp_path):
    def picture(number):
        return Image.new("RGB", (32, 32), (200, 10 * number, 40))

    formats = {"a.jfif": "JPEG", "b.JPE": "JPEG", "c.avif": "AVIF", "d.gif": "GIF", "e.jp2": "JPEG2000"}
    formats |= {"f.ppm": "PPM", "g.tga": "TGA", "h.pcx": "PCX", "i.ico": "ICO", "download": "WEBP"}
    files = {name: encoded(picture(number), format) for number, (name, format) in enumerate(formats.items())}
    files["j.HEIC"] = heic(picture(10))
    files["k.gif"] = encoded(picture(11), "GIF", save_all=True, append_images=[picture(0)])
    (tmp_path / "all").mkdir()
    for number, (name, content) in enumerate(files.items()):
        (tmp_path / "all" / name).write_bytes(content)
        assert np.abs(rgb(content) - np.array([200, 10 * number, 40])).max() < 5, name
    (tmp_path / "all/LICENSE").write_text("No image.")
    (tmp_path / "all/drawing.png").write_bytes(encoded(picture(0), "EPS"))
    result = ssal("init", tmp_path / "all")
    assert (result["pool"], result["unreadable"]) == (12, 1)
    assert "first frame" in ssal.stderr


GREY = X[..., None]
WITH_GAP = np.where(X == 0, -9999, X).astype("f4")
DEEP_FILES = {
    "planes": (tiff(TWELVE.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"), RAMP),
    "compressed": (tiff(TWELVE.astype(">u2"), compression="lzw", predictor=True), RAMP),
    "inverted": (tiff(TWELVE[..., 0], photometric="miniswhite"), 1 - GREY),
    "signed": (tiff(TWELVE[..., 0].astype("i2") - 1024), GREY),
    "float colour": (tiff(RAMP.astype("f4"), photometric="rgb"), RAMP),
    "double": (tiff(X * 1e-4), GREY),
    "half": (tiff((2 * X - 1).astype("f2")), GREY),
    "not a number": (tiff(np.where(X == 0, np.nan, X).astype("f4")), GREY),
    "no data": (tiff(WITH_GAP, extratags=[(42113, "s", 0, "-9999")]), GREY),
    "32 bits": (tiff((X * (2**32 - 1)).astype("u4")), GREY),
    "turned": (tiff(np.rot90(TWELVE), extratags=[(274, "H", 1, 6)]), RAMP),
    "two stains": (tiff(TWELVE[..., :2], planarconfig="contig", extrasamples=[0]), RAMP * [1, 1, 0]),
    "grey alpha": (imagecodecs.png_encode((RAMP[..., :2] * 65535).astype("u2")), (X * Y + 1 - Y)[..., None]),
    "colour alpha": (
        imagecodecs.png_encode((np.dstack([RAMP, Y]) * 65535).astype("u2")),
        (RAMP - 1) * Y[..., None] + 1,
    ),
    "jpeg 2000": (imagecodecs.jpeg2k_encode(TWELVE, level=0), RAMP),
    "ppm": (b"P6 32 24 65535 " + TWELVE.astype(">u2").tobytes(), RAMP),
}


@pytest.mark.parametrize("kind", DEEP_FILES)
def test_deep_images_use_the_whole_range(kind):
    stored, expected = DEEP_FILES[kind]
    assert np.abs(rgb(stored, white_for(open_image(stored).pixels.peak)) - 255 * expected).max() < 1.5


def test_an_image_beyond_the_scale_is_neither_clipped_nor_black():
    assert np.abs(rgb(tiff(TWELVE * 16), 4095) - 255 * RAMP).max() < 1.5
    assert np.abs(rgb(DEEP_FILES["float colour"][0], 4095) - 255 * RAMP).max() < 1.5


def test_eight_bit_planes_are_read_as_they_are():
    values = (RAMP * 255).astype("u1")
    assert (rgb(tiff(values.transpose(2, 0, 1), photometric="rgb", planarconfig="separate")) == values).all()


def test_wide_colours_become_srgb_and_srgb_stays_as_it_is():
    red = Image.new("RGB", (32, 32), (234, 51, 35))
    files = [encoded(red, format, icc_profile=P3) for format in ("JPEG", "PNG", "TIFF", "WEBP", "AVIF")]
    named = {"color_primaries": 12, "transfer_characteristics": 13, "matrix_coefficients": 6}
    files += [heic(red, icc_profile=P3), heic(red, full_range_flag=1, **named)]
    for stored in files:
        assert np.abs(to_square(open_image(stored), Decoding(8))[:, 0, 0] - np.array([255, 0, 0])).max() < 14
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for profile in (srgb, b"damaged"):
        assert (rgb(encoded(red, icc_profile=profile)) == np.asarray(red)).all()


def test_odd_exif_costs_neither_the_image_nor_its_orientation():
    entries = struct.pack("<HHIHH", 274, 3, 1, 8, 0) + struct.pack("<HHI4s", 283, 2, 4, b"300")
    odd = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    for format in ("JPEG", "PNG", "WEBP"):
        assert rgb(encoded(Image.new("RGB", (32, 16)), format, exif=odd)).shape == (32, 16, 3)
        assert rgb(encoded(Image.new("RGB", (32, 16)), format, exif=b"Exif\0\0junk")).shape == (16, 32, 3)


def test_the_digest_follows_the_pixels_alone():
    def digest(*arguments, **options):
        return pixel_digest(open_image(encoded(*arguments, **options)))

    image, exif = Image.fromarray((X * 255).astype("u1")).convert("RGB"), Image.Exif()
    exif[274] = 6
    same = {digest(image), digest(image, "BMP"), digest(image.convert("L")), digest(image.convert("RGBA"))}
    same |= {digest(image, format, exif=exif, icc_profile=P3) for format in ("PNG", "TIFF")}
    assert len(same) == 1
    large = image.resize((900, 600))
    assert digest(large, "JPEG") == digest(large, "JPEG", exif=exif, progressive=True, comment="rated")
    image.putpixel((3, 3), (0, 1, 0))
    assert digest(image) not in same
    assert digest(Image.new("L", (2, 8))) != digest(Image.new("L", (8, 2)))


def test_ordinary_images_need_only_pillow_whose_guard_stays_on(photos):
    script = f"""
import sys
sys.path.insert(0, {str(ROOT / "ssal_cli/sources")!r})
import decode, PIL.Image
decode.to_square(decode.open_image(open(sys.argv[1], "rb").read()), decode.Decoding(8))
assert PIL.Image.MAX_IMAGE_PIXELS
assert not set(sys.modules).intersection(["ssal_cli", "tifffile", "imagecodecs", "pillow_heif"])
"""
    done = python("-c", script, photos / "red/000.png")
    assert done.returncode == 0, done.stderr
