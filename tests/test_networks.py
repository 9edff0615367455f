import pytest
import torch
from helpers import everything, fit, tiny_data
from torch import nn

from shiftlearn import CCT, D3SL, Description, Supervised
from shiftlearn.errors import InputError
from shiftlearn.networks.classifiers import WhitePatches
from shiftlearn.networks.heads import HEADS, attention, pyramids, skips

CIFAR = Description("classification", list("abcdefghij"), 32, 32, 3, True, {}, {})


def build(network, **settings):
    method = Supervised(network=network, **settings)
    method.build_for(CIFAR)
    return method.network


@pytest.mark.parametrize(
    ("name", "millions", "features"),
    [
        ("wrn-28-2", 1.47, 128),
        ("cnn-13", 3.12, 128),
        ("small-cnn", 0.16, 128),
        ("fast-cnn", 1.97, 256),
        ("resnet18", 11.18, 512),
    ],
)
def test_sizes(name, millions, features):
    network = build(name)
    assert round(sum(p.numel() for p in network.parameters()) / 1e6, 2) == millions
    logits, found = network.with_features(torch.rand(2, 3, 32, 32))
    assert found.shape == (2, features)
    torch.testing.assert_close(network.head(found), logits)


@pytest.mark.parametrize("channels", [1, 3])
def test_fast_cnns_first_layer_whitens_the_patches_of_smooth_images(channels):
    torch.manual_seed(0)
    noise = torch.randn(500, channels, 20, 20) + 2 * torch.randn(500, 1, 20, 20)
    images = nn.functional.avg_pool2d(noise, 3, 1)
    positive, negative = WhitePatches(channels)(images).chunk(2, 1)
    torch.testing.assert_close(positive, -negative)
    covariance = positive.transpose(0, 1).flatten(1).cov()
    torch.testing.assert_close(covariance, torch.eye(4 * channels), atol=0.05, rtol=0)


def test_a_transformer_takes_the_datas_size_even_through_d3sl():
    method = fit(D3SL(network="test_vit", network_args={"patch_size": 4}), steps=2)
    assert method.network.body.patch_embed.img_size == (16, 16)


@pytest.mark.parametrize(
    ("network", "message"),
    [
        ("small_cn", "Did you mean small-cnn"),
        ("wrn-27-2", "depth is 10, 16"),
        ("no_such.Module", "Cannot import"),
        (nn.Sequential(nn.Flatten(), nn.Linear(3072, 7)), "data has 10 classes"),
        (nn.Linear(5, 10), "cannot turn images of 32 x 32 x 3"),
    ],
)
def test_unusable_networks(network, message):
    with pytest.raises(InputError, match=message):
        build(network)


def test_zca_whitens_the_training_images():
    data = tiny_data(image_size=4, pool_size=600, test_per_class=1)
    method = fit(Supervised(normalisation="zca", ema_decay=0.9), data, steps=1)
    images = torch.cat([everything(data.roles.sets[r]).images for r in ("labelled", "unlabelled")])
    white = method.average.network.normalise(images / 255).flatten(1)
    torch.testing.assert_close(white.T.cov(), torch.eye(16), atol=0.1, rtol=0)


def test_bf16_gradients_are_right_when_a_network_outlasts_the_image():
    method = Supervised(network_args={"dropout": 0})
    method.build_for(Description("classification", ["a", "b"], 4, 4, 1, True, {}, {}))
    images, gradients = torch.rand(32, 1, 4, 4), []
    kernel = method.network.body[6].weight
    for half in (False, *[True] * 5):
        with torch.autocast("cpu", enabled=half):
            gradients += torch.autograd.grad(method.eval()(images).square().sum(), kernel)
    assert all(not gradient[:, :, :, 0].any() for gradient in gradients), "it only meets padding"
    assert (gradients[-1] - gradients[0]).norm() < 0.3 * gradients[0].norm()


@pytest.mark.parametrize(
    "name",
    [
        *(f"{head}/resnet10t" for head in ("unet", "fpn", "pspnet", "deeplab-v3", "deeplab-v3+")),
        *("upernet/resnet10t", "segformer/resnet10t", "dpt/test_vit3", "deeplab-v2/resnet10t"),
        *(f"{head}/test_resnet" for head in HEADS),
        *("FCN8s/test_vit", "deeplab-v1/vgg11", "upernet/swin_tiny_patch4_window7_224"),
    ],
)
def test_segmenters_take_any_size(name):
    method = Supervised(network=name)
    method.build_for(Description("segmentation", list("abc"), 50, 70, 1, True, {}, {}))
    network, images = method.eval().network, torch.rand(1, 1, 45, 67)
    logits, maps = method(images), network.encode(images)
    assert logits.shape == (1, 3, 45, 67)
    assert network.decode(maps, images)[0].equal(logits)
    assert not network.decode(maps, images, network.another_decoder())[0].allclose(logits)
    assert (
        0 < len(method.network.backbone_parameters()) < len(list(method.network.body.parameters()))
    )


def test_deeplab_v2():
    method = Supervised(network="deeplab-v2/resnet26", backbone_rate=0.1, lr=0.01)
    method.build_for(Description("segmentation", list("abc"), 64, 64, 3, True, {}, {}))
    body = method.network.body
    assert [f.shape[1:] for f in body.encoder(torch.rand(2, 3, 64, 64))] == [
        (1024, 9, 9),
        (2048, 9, 9),
    ]
    assert {block.conv2.dilation for block in body.encoder.layer4} == {(4, 4)}
    assert not body.encoder.bn1.weight.requires_grad
    assert [head[0].in_channels for head in body.heads] == [2048, 1024]
    groups = method.make_optimizers()["network"].param_groups
    rates = {p: group["lr"] for group in groups for p in group["params"]}
    assert (rates[body.encoder.conv1.weight], rates[body.heads[0][0].weight]) == (0.001, 0.01)


@pytest.mark.parametrize("head", HEADS)
def test_every_weight_of_a_head_trains_on_a_lone_image_in_bf16(head):
    method = Supervised(network=f"{head}/test_resnet", network_args={"width": 8})
    method.build_for(Description("segmentation", list("abc"), 64, 64, 3, True, {}, {}))
    with torch.autocast("cpu"):
        method(torch.rand(1, 3, 64, 64)).square().mean().backward()
    assert all(p.grad.isfinite().all() for p in method.network.body.parameters())
    assert all(
        len(method.network.state_dict()[key]) % 3 == 0 for key in method.network.output_keys()
    )


def test_dilation_reaches_into_the_encoder():
    def dilations(name):
        method = Supervised(network=name)
        method.build_for(Description("segmentation", list("abc"), 64, 64, 3, True, {}, {}))
        encoder = method.network.body.encoder
        assert encoder(torch.rand(2, 3, 64, 64))[-1].shape[2:] == (8, 8)
        return [m.dilation[0] for m in encoder.modules() if isinstance(m, nn.Conv2d)]

    assert dilations("deeplab-v1/vgg11")[-4:] == [1, 1, 2, 2]
    assert {1, 2, 5} == set(dilations("duc-hdc/resnet18"))


def test_unpooling_is_torchs():
    finer, x = torch.rand(2, 3, 8, 6), torch.rand(2, 3, 4, 3)
    places = nn.functional.max_pool2d(finer, 2, return_indices=True)[1]
    assert skips.unpool(x, finer).equal(nn.functional.max_unpool2d(x, places, 2))


@pytest.mark.parametrize(("up", "centre"), [(True, (1, 2)), (False, (6, 8))])
def test_carafe_weights_each_outputs_neighbourhood(up, centre):
    layer, x, (y, z) = pyramids.Reassembly(3, up), torch.rand(1, 3, 10, 12), centre
    window = nn.functional.pad(x, [2] * 4)[0, :, y : y + 5, z : z + 5].flatten(1)
    torch.testing.assert_close(
        layer(x)[0, :, 3, 4], window @ layer.kernels(x)[0, :, 3, 4].softmax(0)
    )


@pytest.mark.parametrize("collect", [True, False])
def test_pointwise_attention_goes_by_relative_position(collect):
    layer, x = attention.PointwiseAttention(4, 3, collect).eval(), torch.randn(1, 4, 3, 3)
    cells = layer.narrow(x)
    maps, mixed = layer.weights(cells)[0].view(5, 5, 3, 3), torch.zeros(1, 4, 3, 3)
    places = [(y, z) for y in range(3) for z in range(3)]
    for y, z in places:
        pairs = [((v, w), (y, z)) if collect else ((y, z), (v, w)) for v, w in places]
        weights = torch.stack([maps[2 + a - c, 2 + b - d, c, d] for (a, b), (c, d) in pairs])
        mixed[0, :, y, z] = cells[0].flatten(1) @ weights.softmax(0)
    torch.testing.assert_close(layer(x), layer.out(mixed))


def test_dual_attention():
    x = torch.randn(1, 8, 3, 4)
    position, channel = attention.SelfAttention(8, True), attention.SelfAttention(8, False)
    assert position(x).equal(x)
    position.a.data, channel.a.data = torch.ones(2).unbind()
    (q, k, v), rows = position.project(x)[0].flatten(1).split([1, 1, 8]), x[0].flatten(1)
    torch.testing.assert_close(position(x)[0].flatten(1), rows + v @ (q.T @ k).softmax(1).T)
    torch.testing.assert_close(channel(x)[0].flatten(1), rows + (rows @ rows.T).softmax(1) @ rows)


def test_a_segmenter_without_halves_is_refused_by_the_methods_that_need_them():
    with pytest.raises(InputError, match=r"subclass shiftlearn\.networks\.Segmenter"):
        fit(CCT(network=nn.Conv2d(3, 5, 1)), tiny_data("segmentation"))
