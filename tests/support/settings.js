// Settings, as Python's libraries and people write them.

/** Each entry has the form that PyYAML gives it. */
export const PYTHON_YAML = `
args: !!python/object:argparse.Namespace
  betas: &id001 !!python/tuple [0.9, 0.999]
  root: !!python/object/apply:pathlib.PosixPath [/, data, digits]
same: *id001
optimizer: !!python/name:torch.optim.adam.Adam ''
device: !!python/object/apply:torch.device [cuda]
offset: !!python/object/apply:numpy._core.multiarray.scalar
- !!python/object/apply:numpy.dtype {args: [i4, false, true], state: !!python/tuple [3, <]}
- !!binary |
  /v///w==
ratio: !!python/object/apply:numpy._core.multiarray.scalar
- !!python/object/apply:numpy.dtype {args: [f4, false, true]}
- !!binary |
  AAAAPw==
ordered: !!python/object/apply:collections.OrderedDict [[[a, 1], [2, b]]]
dotted: !!python/object/new:lightning.fabric.utilities.data.AttributeDict {dictitems: {depth: 3}}
head: !!python/object:models.Head {width: 16, _cache: 1}
norm: !!python/object:torch.nn.modules.LayerNorm {_modules: {}, training: true}
cfg: &id002 !!python/object:omegaconf.dictconfig.DictConfig
  _content:
    size: !!python/object:omegaconf.nodes.AnyNode {_parent: *id002, _val: 7}
  _parent: null
`;

export const PLAIN_YAML = `
base: &base {lr: 1e-05, decay: .5, steps: 100_000}
tuned:
  <<: *base
  lr: -1.5E+2
flags: [yes, off, ~, "no"]
clip: .inf
stamp: 20240101_1200
seed: 12345678901234567890
on: "caf\\xE9"
empty: {}
`;

export const PYTHON_JSON = `{"clip": -Infinity, "gap": NaN, "note": "NaN \\" \\ud83d\\ude00", "net": {"sizes": [1, 2]}}`;

export const TABLE = "|param|value|\n|-|-|\n|env_id|CartPole-v1|\n|learning_rate|0.00025|\n| anneal | True |";
