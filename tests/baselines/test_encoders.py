"""One suite over every family of encoders, and the loading of models."""

import functools
import http.server
import json
import math
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub
import numpy as np
import open_clip
import pytest
import safetensors.torch
import timm
import torch
import transformers

import compbench
from tiny_models import OPEN_CLIP, TEXT, TIMM, TRANSFORMERS, VISION, saved, saved_open_clip, saved_timm

IMAGENET = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
MODELS = [
    *(f"transformers/{name}" for name in TRANSFORMERS),
    *(f"timm/{name}" for name in TIMM),
    *(f"open_clip/{name}" for name in OPEN_CLIP),
]


def noise(size=64):
    return np.random.default_rng(0).integers(0, 256, (size, size, 3), np.uint8)


def load(name, **options):
    return compbench.load_encoder(name, **{"precision": "float32", "device": "cpu"} | options)


def last(encoder, images):
    return encoder.encode(images, [-1])[0]


def normalised(image, mean, std):
    return ((torch.tensor(image) / 255 - torch.tensor(mean)) / torch.tensor(std)).permute(2, 0, 1)[None]


def flat(feature_map):
    return feature_map.flatten(2).mT


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory):
    @functools.cache
    def save(model):
        library, name = model.split("/")
        folder = tmp_path_factory.mktemp(name)
        {"transformers": saved, "timm": saved_timm, "open_clip": saved_open_clip}[library](name, folder)
        if library == "transformers":
            settings = {"image_mean": IMAGENET[0], "image_std": IMAGENET[1]}
            (folder / "preprocessor_config.json").write_text(json.dumps(settings))
        return folder

    return save


@pytest.fixture(scope="module")
def encoder_of(folder_of):
    return functools.cache(lambda model: load(folder_of(model)))


def transformers_layers(name, folder, image):
    model, pixels = transformers.AutoModel.from_pretrained(folder), normalised(image, *IMAGENET)
    if name in ("resnet", "convnext"):
        return [flat(each) for each in model(pixels, output_hidden_states=True).hidden_states]
    if name.startswith("swin"):
        before_merging = {"output_hidden_states": True, "output_hidden_states_before_downsampling": True}
        maps = model.encoder(*model.embeddings(pixels), **before_merging).reshaped_hidden_states
        return [*map(flat, maps[:-1]), model(pixels).last_hidden_state]
    tower, inputs = model.get_encoder(modality="image"), {"pixel_values": pixels}
    if name.startswith("qwen"):
        return qwen_layers(tower, image)
    if name == "siglip2":
        processor = transformers.Siglip2ImageProcessor(
            max_num_patches=16, image_mean=IMAGENET[0], image_std=IMAGENET[1]
        )
        inputs = processor(image, return_tensors="pt")
    if name == "vit_mae":
        tower.config.mask_ratio, inputs["noise"] = 0.0, torch.arange(16)[None]
    output = tower(**inputs, output_hidden_states=True)
    final = tower.post_layernorm(output.last_hidden_state) if name in ("clip", "llava") else output.last_hidden_state
    return [each[:, -16:] for each in (*output.hidden_states[:-1], final)]


def qwen_layers(tower, image):
    """The library's tokens are put in order by finding each patch's own embedding among them."""
    processor = transformers.Qwen2VLImageProcessor(
        patch_size=8, do_resize=False, image_mean=IMAGENET[0], image_std=IMAGENET[1]
    )
    inputs = processor(image, return_tensors="pt")
    if hasattr(tower, "pos_embed"):
        positions = tower.pos_embed.weight.clone()
        tower.pos_embed.weight.zero_()
    embedded = tower(inputs["pixel_values"], inputs["image_grid_thw"], output_hidden_states=True).hidden_states[0]
    if hasattr(tower, "pos_embed"):
        tower.pos_embed.weight.copy_(positions)
    in_order = tower.patch_embed.proj(normalised(image, *IMAGENET)[:, :, None].expand(-1, -1, 2, -1, -1))
    order = torch.cdist(flat(in_order)[0], embedded).argmin(dim=1)
    states = tower(inputs["pixel_values"], inputs["image_grid_thw"], output_hidden_states=True).hidden_states
    return [each[None, order] for each in states]


def timm_layers(_, folder, image):
    model = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    pixels = normalised(image, model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
    raw, normed = (model.forward_intermediates(pixels, norm=norm, intermediates_only=True) for norm in (False, True))
    return [flat(each) for each in (*raw[:-1], normed[-1])]


def open_clip_layers(name, folder, image):
    visual = open_clip.create_model(f"local-dir:{folder}").eval().visual
    pixels = normalised(image, open_clip.OPENAI_DATASET_MEAN, open_clip.OPENAI_DATASET_STD)
    raw, normed = (
        visual.forward_intermediates(pixels, normalize_intermediates=norm)["image_intermediates"]
        for norm in (False, True)
    )
    return [flat(each) for each in (*raw[:-1], normed[-1])]


@pytest.mark.parametrize("model", MODELS)
def test_the_tokens_equal_the_librarys_own_and_only_the_last_layer_has_the_final_norm(model, folder_of, encoder_of):
    (library, name), encoder = model.split("/"), encoder_of(model)
    encoder.prepare(64)
    image = noise(encoder.about["input_size"])
    reference = {"transformers": transformers_layers, "timm": timm_layers, "open_clip": open_clip_layers}[library]
    with torch.no_grad():
        expected = reference(name, folder_of(model), image)
    # timm and open_clip do not return the embeddings of most models.
    assert len(expected) in (encoder.n_layers, encoder.n_layers + 1)
    layers = encoder.encode([image], range(encoder.n_layers + 1))
    for tokens, own in zip(layers[-len(expected) :], expected, strict=True):
        torch.testing.assert_close(tokens, own, rtol=1e-4, atol=1e-4 * float(own.std()))
    for layer, tokens in enumerate(layers):
        assert torch.equal(encoder.encode([image], [layer])[0], tokens)


@pytest.mark.parametrize("model", [*MODELS, "pixels", "random-vit"])
@pytest.mark.parametrize("size", [64, 96])
def test_a_change_in_one_corner_peaks_at_that_corners_token(model, size, encoder_of):
    encoder, image = encoder_of(model) if "/" in model else load(model), noise(size)
    corners = [(0, 0), (0, -1), (-1, 0), (-1, -1)]
    edits = [image.copy() for _ in corners]
    for edited, (row, column) in zip(edits, corners, strict=True):
        edited[slice(-2, None) if row else slice(2), slice(-2, None) if column else slice(2)] ^= 128
    spreads = any(name in model for name in ("net", "next", "swin", "open_clip/timm"))  # To neighbouring tokens.
    for tokens in encoder.encode([image, *edits], range(min(encoder.n_layers, 2) + 1)):
        side = math.isqrt(tokens.shape[1])
        peaks = (tokens[1:] - tokens[0]).norm(dim=-1).argmax(dim=1).numpy()
        distances = np.abs(np.column_stack(divmod(peaks, side)) - np.array(corners) % side)
        assert distances.max() <= (side / 8 if spreads else 0)


@pytest.mark.parametrize("model", MODELS)
def test_later_blocks_are_not_computed_and_several_layers_take_one_pass(model, encoder_of):
    encoder = encoder_of(model)

    def calls(layers):
        called = []
        with torch.nn.modules.module.register_module_forward_hook(lambda module, *_: called.append(module)):
            encoder.encode([noise()], layers)
        return called

    encoder.prepare(64)
    counts = [len(calls([layer])) for layer in range(encoder.n_layers + 1)]
    assert counts == sorted(set(counts))
    assert calls(range(1, encoder.n_layers + 1)) == calls([-1])


@pytest.mark.parametrize("model", MODELS)
def test_a_models_own_weights_file_gives_the_same_model_and_bfloat16_nearly_the_same_tokens(
    model, folder_of, encoder_of
):
    folder, encoder = folder_of(model), encoder_of(model)
    halved = load(folder, weights=next(folder.glob("*.safetensors")), precision="bfloat16")
    assert halved.about["weights_sha256"] == encoder.about["weights_sha256"]
    assert halved.identity != encoder.identity
    exact, rounded = last(encoder, [noise()]), last(halved, [noise()])
    assert 0 < (rounded - exact).norm() / exact.norm() < 0.05


@pytest.mark.parametrize("model", ["transformers/llava", "transformers/resnet", "timm/test_resnet", "open_clip/vit"])
def test_a_folder_that_lacks_one_weight_or_all_is_refused(model, folder_of, tmp_path):
    (path,) = shutil.copytree(folder_of(model), tmp_path / "copy").glob("*.safetensors")
    weights = safetensors.torch.load(path.read_bytes())
    del weights[min(key for key in weights if ("vis" in key or "resnet" in model) and key.endswith(".weight"))]
    safetensors.torch.save_file(weights, path)
    with pytest.raises(compbench.CompbenchError, match=r"would be random|Missing key"):
        load(path.parent)
    path.unlink()
    with pytest.raises(compbench.CompbenchError, match="cannot load the encoder"):
        load(path.parent)


def test_threads_can_read_different_layers_of_one_model_at_once(encoder_of):
    encoder, layers = encoder_of("transformers/dinov2"), [0, 1, 2] * 10
    expected = encoder.encode([noise()], layers)
    with ThreadPoolExecutor(3) as pool:
        actual = pool.map(lambda layer: encoder.encode([noise()], [layer])[0], layers)
        assert all(map(torch.equal, expected, actual, strict=True))


def test_real_dinov2_matches_a_plain_transformers_call_and_is_described(built):
    image = built("mujoco", size=224).pairs("test")[0].source
    with torch.no_grad():
        expected = transformers.AutoModel.from_pretrained("facebook/dinov2-small")(normalised(image, *IMAGENET))
    encoder = load("facebook/dinov2-small")
    tokens = last(encoder, [image])
    torch.testing.assert_close(tokens, expected.last_hidden_state[:, 1:], rtol=0, atol=1e-3)
    rounded = last(load("facebook/dinov2-small", precision="bfloat16"), [image])
    assert 0 < (rounded - tokens).norm() / tokens.norm() < 0.05
    about = encoder.about
    assert (len(about.pop("revision")), len(about.pop("weights_sha256"))) == (40, 64)
    assert about == {"parameters": 22_056_576, "input_size": 224, "precision": "float32"}


def test_a_real_timm_resnet_matches_timm_under_its_exact_name_and_stays_in_float32():
    model, encoder = timm.create_model("resnet18.a1_in1k", pretrained=True).eval(), compbench.load_encoder("resnet18")
    with torch.no_grad():
        expected = flat(model.forward_features(normalised(noise(224), *IMAGENET)))
    torch.testing.assert_close(last(encoder, [noise(224)]), expected, rtol=0, atol=1e-3)
    assert (encoder.name, encoder.n_layers, encoder.precision) == ("timm/resnet18.a1_in1k", 4, "float32")
    assert len(encoder.about["revision"]) == 40


def test_the_controls_are_marked_and_always_the_same():
    first, second = load("random-vit"), load("random-vit")
    assert last(first, [noise()]).shape == (1, 196, 384)
    assert first.identity == second.identity
    assert first.about["weights_sha256"].startswith("934991369141")
    image = np.zeros((224, 224, 3), np.uint8)
    image[16:32, :16] = 255
    assert (last(pixels := load("pixels"), [image])[0] > 0).all(dim=1).nonzero().tolist() == [[14]]
    assert first.about["control"] is pixels.about["control"] is True


@pytest.mark.parametrize(
    ("file", "settings"),
    [
        ("preprocessor_config.json", {"image_mean": [0] * 3, "image_std": [0.2] * 3, "do_center_crop": True}),
        ("preprocessor_config.json", {"image_mean": 0, "image_std": 51, "do_rescale": False}),
        ("preprocessor_config.json", {"do_normalize": False, "rescale_factor": 1 / 51}),
        ("processor_config.json", {"image_processor": {"image_mean": 0, "image_std": 0.2}}),
    ],
)
def test_the_models_own_normalisation_is_used_and_its_crop_is_not(file, settings, tmp_path):
    usual = load(saved("vit", tmp_path))
    (tmp_path / file).write_text(json.dumps(settings))
    own = load(tmp_path)
    white, grey = (np.full((64, 64, 3), level, np.uint8) for level in (255, 51))
    torch.testing.assert_close(last(own, [grey]), last(usual, [white]))
    assert own.identity != usual.identity


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_text('{"image_mean": [0.1, '),
        lambda path: path.write_text(""),
        lambda path: path.write_text("[]"),
        lambda path: path.write_text('{"image_mean": 0.1}'),
        lambda path: path.write_text('{"image_mean": [0, null, 0], "image_std": 1}'),
        lambda path: path.write_text('{"image_mean": "n/a", "image_std": 1}'),
        lambda path: path.write_text('{"image_mean": 0, "image_std": 0}'),
        lambda path: path.symlink_to("nowhere"),
        lambda path: path.mkdir(),
    ],
)
def test_an_unreadable_preprocessor_config_is_never_replaced_by_a_default(damage, tmp_path):
    damage(saved("vit", tmp_path) / "preprocessor_config.json")
    with pytest.raises(compbench.CompbenchError, match=r"preprocessor_config\.json"):
        load(tmp_path)


def test_local_models_get_names_that_tell_them_apart_and_hide_their_place(tmp_path, monkeypatch):
    first = saved("vit", tmp_path / "exp1/final")
    second = shutil.copytree(first, tmp_path / "exp2/final")
    names = {load(first).name, load(second).name}
    assert len(names) == 2
    assert all(name.startswith("final@") and "/" not in name for name in names)
    monkeypatch.chdir(tmp_path)
    assert load(first).name == load("./exp1/final/").name == "exp1/final"
    assert load(first, weights=second / "model.safetensors").name == "exp1/final (exp2/final/model.safetensors)"
    assert load(first).identity == load(second).identity


def test_an_unused_head_that_is_missing_does_not_change_the_identity(tmp_path):
    transformers.ViTForImageClassification(transformers.ViTConfig(**VISION)).save_pretrained(tmp_path)
    first = load(tmp_path).identity
    torch.rand(1)
    assert load(tmp_path).identity == first


def test_remote_code_runs_only_when_asked_and_has_no_certain_identity(tmp_path):
    folder, marker = tmp_path / "model", tmp_path / "ran"
    transformers.ViTModel(transformers.ViTConfig(**VISION)).save_pretrained(folder, save_original_format=False)
    (folder / "custom.py").write_text(
        f"open({str(marker)!r}, 'w').close()\nimport transformers\n"
        "class Config(transformers.ViTConfig):\n    model_type = 'custom'\n"
        "class Model(transformers.ViTModel):\n    config_class = Config\n"
    )
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "preprocessor_config.json").write_text('{"image_mean": 0.5, "image_std": 0.5}')
    with pytest.raises(compbench.CompbenchError, match="--trust-remote-code"):
        load(folder)
    assert not marker.exists()
    encoder = load(folder, trust_remote_code=True)
    assert last(encoder, [noise()]).shape == (1, 16, 32)
    assert marker.exists()
    assert encoder.identity is None


def test_a_gated_models_error_says_where_to_ask_for_access(tmp_path, monkeypatch):
    class Gate(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(403)
            self.send_header("X-Error-Code", "GatedRepo")
            self.send_header("Content-Length", "0")
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Gate) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub = f"http://127.0.0.1:{server.server_port}"
        download = functools.partial(huggingface_hub.hf_hub_download, endpoint=hub, cache_dir=tmp_path, token=False)
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
        with pytest.raises(compbench.CompbenchError, match=f"Request access at {hub}/lab/model,"):
            load("lab/model")
        server.shutdown()


def with_a_third_block(folder):
    config = json.loads((saved("vit", folder) / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    return folder


def with_truncated_weights(folder):
    path = saved("vit", folder) / "model.safetensors"
    path.write_bytes(path.read_bytes()[:5000])
    return folder


def with_normalisation(family, settings):
    def save(folder):
        (saved(family, folder, settings) / "preprocessor_config.json").write_text('{"image_mean": 0, "image_std": 1}')
        return folder

    return save


HIERA = {"embed_dim": 8, "depths": [1, 1, 1, 1], "image_size": [64, 64], "masked_unit_size": [8, 8]}


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (lambda folder: saved("vit", folder), {"layer": 3}, "has no layer 3"),
        (lambda folder: saved("bert", folder, TEXT), {}, "not a vision model"),
        (with_normalisation("yolos", VISION | {"image_size": [64, 64]}), {}, "one token for each patch"),
        (with_normalisation("yolos", VISION | {"image_size": [64, 64], "num_detection_tokens": 1}), {}, "in order"),
        (with_normalisation("hiera", HIERA), {}, "in order. Use its timm version"),
        (with_a_third_block, {}, "they would be random"),
        (with_truncated_weights, {}, "cannot load the encoder"),
        (lambda folder: saved("vit", folder) / "model.safetensors", {}, "name its architecture"),
        (lambda folder: folder, {}, "has no config.json"),
        (lambda folder: folder / "absent", {}, "no such folder"),
        (lambda _: "timm/vit_small_patch16_18x2_224", {}, "no pretrained weights"),
        (lambda _: "open_clip/ViT-B-32", {}, "Its tags are: .*openai"),
        (lambda _: "open_clip/ViT-Z", {}, "no architecture"),
        (lambda _: "no_such_module:encode", {}, "cannot import"),
        (lambda _: "math:pi", {}, "must be a function"),
        (lambda _: "pixels", {"layer": 1}, "no layers"),
        (lambda _: "pixels", {"device": "abacus"}, "cannot use the device"),
        (lambda _: "pixels", {"precision": "float16"}, "unknown precision"),
    ],
)
def test_a_bad_encoder_is_explained(make, options, message, tmp_path):
    with pytest.raises(compbench.CompbenchError, match=message):
        last(load(make(tmp_path), **options), [noise()])
