"""L-BFGS logistic regression on an outer join. With `wide`, the join keeps unused columns, in one partition."""

import sys

from pyspark.ml.classification import LogisticRegression
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession
from pyspark.sql import functions as f

ROW_COUNT, NOTE_COUNT = 100_000, 60
is_wide = sys.argv[1] == "wide"
spark = (
    SparkSession.builder.config("spark.executor.memory", "512m")
    .config("spark.sql.autoBroadcastJoinThreshold", -1)
    .config("spark.sql.adaptive.enabled", False)
    .config("spark.sql.shuffle.partitions", 1 if is_wide else 32)
    .config("spark.ui.showConsoleProgress", False)
    .getOrCreate()
)


def create_note_column(index):
    """Return a column of 100 characters that differ in every row."""
    return f.sha2(f.concat_ws("-", "id", f.lit(index)), 512).substr(1, 100).alias(f"note{index}")


clicks = spark.range(ROW_COUNT).select("id", (f.col("id") % 2).cast("double").alias("label"))
users = spark.range(ROW_COUNT).select(
    "id", (f.col("id") % 2 + f.randn(0)).alias("score"), *map(create_note_column, range(NOTE_COUNT))
)
joined_frame = clicks.join(users if is_wide else users.select("id", "score"), "id", "left_outer").cache()
model = LogisticRegression(maxIter=5).fit(
    VectorAssembler(inputCols=["score"], outputCol="features").transform(joined_frame)
)
print(f"L-BFGS took {model.summary.totalIterations} iterations")
