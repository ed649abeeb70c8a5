"""Two methods by two seeds, from Python. Every option of the `compare` command is a keyword."""

from automl_gym.experiments import compare


def main(per_class=None, epochs=30, workers=None):
    result = compare(
        data="digits",
        methods=["none", "auto"],
        seeds=2,
        per_class=per_class,
        epochs=epochs,
        batch_size=64,
        workers=workers,
        callback=lambda run: print(f"{run['method']}, seed {run['seed']}: {run['test_accuracy']:.1%}"),
    )
    for row in result["rows"]:
        print(f"{row['method']}: {row['test_accuracy']:.1%} on average")
    print(f"The report and every run are in {result.folder}")
    return result


if __name__ == "__main__":
    main()
