"""What a name suggests. These are fallbacks, for where the flow of data is out of sight."""

import re
from functools import lru_cache

from leaklint.lineage.rows import Role

TRAIN = {"train", "training", "trn", "tr", "treino", "xtrain", "ytrain", "trainset", "traindata"}
TEST = {
    "test", "testing", "tst", "val", "valid", "validation", "holdout", "teste", "xtest", "ytest",
    "testset", "testdata", "xval", "oot",
}  # fmt: skip
LABEL = {"label", "labels", "target", "targets", "y", "outcome", "alvo"}
LABEL_QUALIFIERS = {"col", "column", "name", "var", "variable", "series", "true", "values", "all"}
TIME = {
    "date", "dates", "time", "timestamp", "datetime", "ts", "ds", "dt", "day", "week", "month",
    "hour", "period", "fecha", "datum",
}  # fmt: skip
SEVERAL = {
    "cols", "columns", "features", "feats", "predictors", "list", "vars", "variables", "names",
    "fields", "keys", "attributes", "inputs", "selected", "keep", "numeric", "categorical",
}  # fmt: skip
FITTING = {"fit", "train", "treinar", "entrenar"}
MODELS = {
    "model", "modelo", "classifier", "regressor", "regression", "linear", "line", "logistic",
    "logreg", "ridge", "ols", "tree", "stump", "forest", "perceptron", "naive", "bayes", "knn",
}  # fmt: skip
SCORES = {"accuracy", "score", "evaluate", "error", "loss", "mae", "mse", "rmse", "auc"}
RESULTS = {"metrics", "performance", "performances", "report", "evaluation"}
ANY_PATH = {"path", "file", "name", "filename", "filepath", "data", "csv", "input", "output"}
ANY_STAGE = {
    "x", "y", "df", "dataset", "set", "raw", "new", "clean", "cleaned", "processed", "preprocessed",
    "prepared", "final", "features", "labels", "scaled", "encoded", "merged", "sample",
    "submission",
}  # fmt: skip
ROW_CHOICE = {"idx", "index", "indices", "indexes", "ind", "inds", "ix", "mask", "rows", "ids"}


@lru_cache(maxsize=4096)
def words(name: str) -> frozenset[str]:
    return frozenset(word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))


def role_of(name: str) -> Role | None:
    trains, tests = not TRAIN.isdisjoint(words(name)), not TEST.isdisjoint(words(name))
    return None if trains == tests else "train" if trains else "test"


def without_role(name: str) -> frozenset[str]:
    return words(name) - TRAIN - TEST


def names_a_label(name: str) -> bool:
    found = words(name) - LABEL_QUALIFIERS - TRAIN - TEST
    return len(found) == 1 and found <= LABEL


def names_a_time(name: str) -> bool:
    return not TIME.isdisjoint(words(name)) or name.lower().endswith(("_at", "_on", "date"))


def names_several(name: str) -> bool:
    return not SEVERAL.isdisjoint(words(name))


def names_rows(name: str) -> bool:
    return not ROW_CHOICE.isdisjoint(words(name))


def names_a_fit(name: str) -> bool:
    """`train` and `fit_tree` make a model; `fit_scaler` and `train_rows` do not."""
    found = words(name)
    return not FITTING.isdisjoint(found) and found <= FITTING | MODELS


def names_a_score(name: str) -> bool:
    return not SCORES.isdisjoint(words(name))


def names_results(name: str) -> bool:
    """A file of a run's scores holds nothing that a model reads."""
    return not RESULTS.isdisjoint(words(name))


def names_one_data_set(file_name: str) -> bool:
    """Two projects in one repository may each have a `cleaned_data.csv`."""
    stem = file_name.partition(".")[0]
    return len(words(stem)) > 1 and bool(without_role(stem) - ANY_PATH - ANY_STAGE)


def shown(name: str) -> str:
    """For messages: a name that is only a variable's, such as `{col}`, loses its braces."""
    return re.sub(r"^\{([^{}]*)\}$", r"\1", name)
