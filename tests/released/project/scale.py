import argparse
import json

parser = argparse.ArgumentParser()
parser.add_argument("--output")
parser.add_argument("--width", type=int)
parser.add_argument("--factor")
args = parser.parse_args()
tensor = {"dtype": "float32", "shape": ["n", args.width], "strides": None}
with open(args.output, "w") as file:
    file.write(f"""\
extern "C" const char *get_last_error() {{ return "no rows"; }}
extern "C" int call(const float *x, float *out, int n) {{
  for (int i = 0; i < n * {args.width}; ++i) out[i] = x[i] * {args.factor};
  return n < 1;
}}
// orchestrator: {json.dumps({"parameters": [tensor, tensor, None], "flags": []})}
""")
