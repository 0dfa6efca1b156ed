"""Broken: the predictions are assigned to the pandas frame by position, after a repartition changed the row order.

Almost every product gets another product's forecast. With a parallelism of 1, Spark keeps the order.
"""

from common import FEATURES, OUTPUT_DIRECTORY, make_regression, write_csv
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession
from xgboost.spark import SparkXGBRegressor

spark = (
    SparkSession.builder.config("spark.task.cpus", 2)
    .config("spark.cores.max", 4)
    .config("spark.scheduler.minRegisteredResourcesRatio", 1)
    .config("spark.sql.shuffle.partitions", 2)
    .config("spark.ui.enabled", False)
    .getOrCreate()
)
parallelism = min(2, spark.sparkContext.defaultParallelism)


def create_spark_frame(frame, columns):
    rows = spark.createDataFrame(frame[columns].to_numpy().tolist(), columns).repartition(parallelism)
    return VectorAssembler(inputCols=FEATURES, outputCol="features").transform(rows)


estimator = SparkXGBRegressor(num_workers=parallelism, n_estimators=20, max_depth=3, learning_rate=0.2)
model = estimator.fit(create_spark_frame(make_regression(7, 2000), [*FEATURES, "label"]))
model.get_booster().save_model(OUTPUT_DIRECTORY / "model.json")

products = make_regression(8, 600)
scored_rows = model.transform(create_spark_frame(products, FEATURES)).select("prediction").collect()
write_csv("forecast.csv", products[["id"]].assign(forecast=[row["prediction"] for row in scored_rows]))
spark.stop()
