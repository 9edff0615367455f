import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageOps

from shiftlearn import Views
from shiftlearn.views import randaugment
from shiftlearn.views.geometry import cutout

torch.manual_seed(0)
PIXELS = torch.randint(30, 200, (1, 3, 24, 32), dtype=torch.uint8)
IMAGE = PIXELS / 255
NO_FLIPS = torch.zeros(64, dtype=torch.bool)


@pytest.mark.parametrize("view", [Views().weak, Views(cutout=0, shift=0, rotate=0, scale=0).strong])
def test_each_image_draws_its_own_view(view):
    torch.manual_seed(0)
    views = view(IMAGE.expand(64, -1, -1, -1), NO_FLIPS)
    assert len(views.unique(dim=0)) > 55
    assert views.min() >= 0
    assert views.max() <= 1


def test_images_keep_their_places_in_the_batch():
    torch.manual_seed(0)
    images = torch.zeros(64, 1, 16, 16)
    images[::2, :, :, ::2] = 1  # Stripes, or one flat shade.
    views = randaugment.rand_augment(images, 3, geometry=False)
    assert (views[1::2].std((1, 2, 3)) < 1e-6).all()
    assert (views[::2].std((1, 2, 3)) > 1e-4).float().mean() > 0.6


def test_flips_and_whole_pixel_shifts():
    still = Views(shift=0, rotate=0, scale=0)
    views = still.weak(IMAGE.expand(2, -1, -1, -1), torch.tensor([False, True]))
    torch.testing.assert_close(views, torch.cat([IMAGE, IMAGE.flip(3)]), atol=1e-5, rtol=0)

    padded = torch.nn.functional.pad(IMAGE, (4, 4, 3, 3), "reflect")[0]
    crops = torch.stack([padded[:, y : y + 24, x : x + 32] for y in range(7) for x in range(9)])
    views = Views(rotate=0, scale=0).weak(IMAGE.expand(64, -1, -1, -1), NO_FLIPS)
    assert ((views[:, None] - crops).abs().amax((2, 3, 4)).amin(1) < 1e-4).all()


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("autocontrast", ImageOps.autocontrast),
        ("equalize", ImageOps.equalize),
        ("brightness", lambda image: ImageEnhance.Brightness(image).enhance(0.5)),
        ("colour", lambda image: ImageEnhance.Color(image).enhance(0.5)),
        ("contrast", lambda image: ImageEnhance.Contrast(image).enhance(0.5)),
        ("sharpness", lambda image: ImageEnhance.Sharpness(image).enhance(0.5)),
        ("posterize", lambda image: ImageOps.posterize(image, 6)),
        ("solarize", lambda image: ImageOps.solarize(image, 128)),
    ],
)
def test_colour_operations_match_pillow(name, reference):
    ours = randaugment.COLOUR[name](IMAGE, torch.tensor([0.5]))[0].permute(1, 2, 0) * 255
    expected = np.asarray(reference(Image.fromarray(PIXELS[0].permute(1, 2, 0).numpy())))
    assert np.abs(ours.numpy() - expected).max() < 2


def test_translation_fills_with_grey():
    operation = torch.tensor([randaugment.GEOMETRY.index("translate x")])
    moved = randaugment.move(IMAGE, operation, torch.tensor([(1 + 8 / 32 / 0.3) / 2]))
    torch.testing.assert_close(moved[..., :24], IMAGE[..., 8:], atol=1e-4, rtol=0)
    torch.testing.assert_close(moved[..., 24:], torch.full((1, 3, 24, 8), 0.5), atol=1e-4, rtol=0)


def test_cutout_is_one_box_of_bounded_size():
    box = cutout(torch.zeros(200, 1, 32, 32), 0.5)[:, 0] > 0
    rows, columns = box.any(2).sum(1), box.any(1).sum(1)
    assert (box.sum((1, 2)) == rows * columns).all()
    assert 12 < rows.max() <= 16


def test_the_fixed_shape_form_equals_the_grouped_one():
    torch.manual_seed(0)
    images, chosen, level = torch.rand(56, 3, 9, 12), torch.arange(56) % 14, torch.rand(56)
    whole = randaugment.apply_all(images, chosen, level)
    randaugment.apply(images, randaugment.COLOUR, chosen, level)
    torch.testing.assert_close(whole, images)


@given(st.integers(0, 255), st.integers(1, 255), st.integers(1, 60), st.integers(0, 99))
def test_equalize_equals_pillows(low, span, side, seed):
    pixels = np.random.default_rng(seed).integers(low, low + span, (side, 40)).clip(max=255)
    expected = np.asarray(ImageOps.equalize(Image.fromarray(pixels.astype(np.uint8))))
    ours = randaugment.equalize(torch.tensor(pixels)[None, None] / 255, None)
    assert ((255 * ours[0, 0]).round().numpy() == expected).all()
