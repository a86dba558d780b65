"""The config classes, and the JSON file."""

import json

import pytest

from trialscope import Collection, ReductionConfig, SaveConfig, SaveConfigMode, modes
from trialscope.core.collection_manager import CollectionManager
from trialscope.core.json_config import create_hook_from_json_config
from trialscope.exceptions import SMDebugError


def test_a_step_is_saved_if_listed_or_on_the_interval():
    config = SaveConfig(save_interval="4", start_step=3, end_step=12, save_steps=[1, 20])
    assert [step for step in range(30) if config.should_save_step(modes.EVAL, step)] == [1, 4, 8, 20]


def test_a_collection_survives_json():
    reductions = ReductionConfig(["min"], ["max"], ["l1"], ["l2"], save_shape=True)
    collection = Collection("c", ["^a"], ["b"], reductions, {modes.TRAIN: SaveConfigMode(3)}, False)
    assert (
        json.loads(collection.to_json())["reduction_config"]["reductions"]
        == "min,l1_norm,abs_max,abs_l2_norm"
    )
    copy = Collection.from_json(collection.to_json())
    assert (copy, copy.reduction_config, copy.save_config) == (collection, reductions, collection.save_config)
    assert copy != Collection("c")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: SaveConfig(save_interval=0), "save_interval must be a whole number, 1 or more"),
        (lambda: SaveConfig(10), "save_interval=10"),
        (lambda: SaveConfig({"training": SaveConfigMode()}), "A mode must be"),
        (lambda: ReductionConfig(["median"]), "may have min, max"),
        (lambda: Collection("c").include("("), 'collection "c".*not a regular expression'),
        (lambda: CollectionManager().get("c", create=False), 'no collection "c"'),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(SMDebugError, match=message):
        mistake()


class Arguments:
    """Keeps what a hook would be given."""

    def __init__(self, **arguments):
        self.manager = CollectionManager()
        self.get_collection = self.manager.get
        self.arguments = arguments


TIDY = {
    "LocalPath": "runs/a",
    "HookParameters": {
        "save_interval": 10,
        "eval.save_interval": 2,
        "save_all": False,
        "include_regex": "a{1,2},b",
    },
    "CollectionConfigurations": [
        {
            "CollectionName": "weights",
            "CollectionParameters": {"save_steps": "1,2", "reductions": "min,abs_l2_norm"},
        },
        {"CollectionName": "Mine", "CollectionParameters": {"train.start_step": 5, "include_regex": "relu"}},
    ],
}
TYPED = """{"localpath": " runs/a ", "S3OutputPath": "s3://b",
  "hook_parameters": {"Save_Interval": " 10", "EVAL.save_interval": 2.0,
  "save_all": "FALSE", "include_regex": "a{1,2}, b,", "end_step": ""},
  "collectionConfigurations": [
    {"CollectionName": "Weights",
     "CollectionParameters": {"save_steps": [1, "2"], "reductions": "Min, ABS_L2_norm"}},
    {"collectionname": "Mine", "CollectionParameters": {"train.start_step": "5", "include_regex": ["relu"]}}]}
"""


def load(tmp_path, content):
    path = tmp_path / "config.json"
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return create_hook_from_json_config(Arguments, path)


def test_a_collection_inherits_the_hooks_schedule_by_mode(tmp_path):
    hook = load(tmp_path, TIDY)
    assert hook.arguments["include_regex"] == ["a{1,2}", "b"]
    assert hook.arguments["include_collections"] == ["weights", "Mine"]
    assert hook.get_collection("weights").save_config.get_save_config(modes.EVAL) == SaveConfigMode(
        2, save_steps=[1, 2]
    )
    assert hook.get_collection("weights").reduction_config == ReductionConfig(["min"], abs_norms=["l2"])
    assert hook.get_collection("Mine").save_config.get_save_config(modes.TRAIN) == SaveConfigMode(10, 5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_as_people_type_it_means_the_same(tmp_path, encoding):
    tidy, typed = load(tmp_path, TIDY), load(tmp_path, TYPED.replace("\n", "\r\n").encode(encoding))
    assert (typed.arguments, typed.manager) == (tidy.arguments, tidy.manager)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            {"HookParameters": {"save_intervl": 1}},
            'HookParameters: "save_intervl" is not a key here. Is it "save_interval"',
        ),
        ({"HookParameters": {"train.save_interval": "ten"}}, "train.save_interval: .*'ten'"),
        ({"HookParameters": {"save_all": "maybe"}}, "save_all must be true or false"),
        ({"HookParameters": {"include_regex": "*a"}}, "include_regex: '\\*a' is not a regular expression"),
        ({"CollectionConfigurations": [{}]}, r"CollectionConfigurations\[0\]: CollectionName is needed"),
        (
            {
                "CollectionConfigurations": [
                    {"CollectionName": "a", "CollectionParameters": {"reductions": "avg"}}
                ]
            },
            "reductions.*'avg'",
        ),
        ({"LocalPath": 3}, "LocalPath must be a folder"),
        ([], "an object in braces"),
        (b'{"LocalPath": "a",\n}', "line 2, column 1"),
        (b'{"LocalPath": "a", "localpath": "b"}', '"localpath" is given twice'),
        (b'{"LocalPath": "\xe9"}', "Save it as UTF-8"),
    ],
)
def test_an_error_names_the_file_and_the_key(tmp_path, content, message):
    with pytest.raises(ValueError, match=f"config.json: .*{message}"):
        load(tmp_path, content)
