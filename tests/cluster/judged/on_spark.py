"""xgboost.spark, with the model and the scores written by Spark, whose file names differ in every run.

A retry reloads the rows in reverse order.
Broken: it appends the reloaded rows to the existing ones, and includes the holdout.
"""

from common import IS_BROKEN, OUTPUT_DIRECTORY, call_with_retries, generate_shard
from pyspark.ml.linalg import Vectors
from pyspark.sql import SparkSession
from xgboost.spark import SparkXGBClassifier

spark = (
    SparkSession.builder.config("spark.task.cpus", 2)
    .config("spark.cores.max", 4)
    .config("spark.scheduler.minRegisteredResourcesRatio", 1)
    .config("spark.ui.enabled", False)
    .getOrCreate()
)
table = [(Vectors.dense(x), float(y)) for x, y in zip(*generate_shard(0, 1000), strict=True)]
train_rows, holdout_rows = table[:800], table[800:]


def create_frame(rows):
    return spark.createDataFrame(rows, ["features", "label"])


def fit_model(is_retry):
    rows = train_rows
    if is_retry:
        rows = train_rows + table[::-1] if IS_BROKEN else train_rows[::-1]
    return SparkXGBClassifier(num_workers=2, n_estimators=12, max_depth=3).fit(create_frame(rows))


model = call_with_retries(fit_model)
model.write().overwrite().save(str(OUTPUT_DIRECTORY / "model"))
model.transform(create_frame(holdout_rows)).select("label", "prediction").write.csv(str(OUTPUT_DIRECTORY / "scores"))
