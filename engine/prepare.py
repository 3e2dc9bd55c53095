"""Build a model's fast path for this computer, and check it against fp32. First use does this by itself."""

import argparse

from engine import cli
from engine.inference.onnx_build.preparing import NotExportable, choose_plan, exact_graphs
from engine.inference.runtimes.graph_files import GraphFiles, Plan
from engine.model_folder.manifest import checked_weights, read_manifest


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m engine.prepare", description=__doc__)
    cli.add_model_option(parser)
    cli.add_encoder_option(parser)
    parser.add_argument(
        "--ship",
        action="store_true",
        help="put the graphs, encoder included, in the model's folder, to run without torch",
    )
    options = parser.parse_args()
    manifest, identity = read_manifest(options.model)
    checked_weights(options.model, manifest)
    files = GraphFiles(options.model, manifest, identity)
    if options.ship:
        for stage, graph in exact_graphs(options.model, manifest, files, options.encoder_weights).items():
            files.write(files.exact[stage], graph, options.model)
        print(options.model)
        return
    try:
        plan = choose_plan(manifest, files, exact_graphs(options.model, manifest, files, options.encoder_weights))
    except NotExportable as reason:
        plan = Plan(path="torch", why=str(reason))
    files.write(files.plan, plan.model_dump_json().encode())
    print(plan.model_dump_json())


if __name__ == "__main__":
    cli.run(main)
