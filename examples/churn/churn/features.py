import pandas as pd
import xgboost

LABEL = "left"


def matrix(customers: pd.DataFrame) -> xgboost.DMatrix:
    customers = customers.astype("float32")
    features = customers.drop(columns=LABEL).assign(calls_a_month=customers.support_calls / customers.months)
    return xgboost.DMatrix(features, customers[LABEL])
