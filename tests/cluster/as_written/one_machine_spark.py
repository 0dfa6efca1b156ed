"""Written for a laptop."""

from pyspark.sql import SparkSession, functions
from xgboost.spark import SparkXGBRegressor

spark = SparkSession.builder.master("local[*]").getOrCreate()
frame = spark.range(400).select(
    functions.array(functions.sin("id")).alias("features"), functions.cos("id").alias("label")
)
SparkXGBRegressor(num_workers=2, n_estimators=4).fit(frame)
