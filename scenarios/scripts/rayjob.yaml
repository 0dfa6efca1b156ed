# The job of kuberay_pod_loss. Nothing in it is for windthrow.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: boosting
spec:
  entrypoint: python /home/ray/code/train.py
  backoffLimit: 1
  shutdownAfterJobFinishes: true
  runtimeEnvYAML: |
    pip: [xgboost]
    env_vars: {ROUNDS: "9"}
  rayClusterSpec:
    rayVersion: "2.61.0"
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          containers:
            - name: head
              image: rayproject/ray:2.61.0
              env: [{name: STORAGE, value: /mnt/training}]
              resources:
                limits: {cpu: "2", memory: 8Gi}
              volumeMounts:
                - {name: code, mountPath: /home/ray/code}
                - {name: drive, mountPath: /mnt/training}
          volumes:
            - {name: code, configMap: {name: boosting-code}}
            - {name: drive, persistentVolumeClaim: {claimName: training}}
    workerGroupSpecs:
      - groupName: trainers
        replicas: 2
        template:
          spec:
            containers:
              - name: worker
                image: rayproject/ray:2.61.0
                resources:
                  limits: {cpu: "2", memory: 16Gi}
                volumeMounts:
                  - {name: drive, mountPath: /mnt/training}
            volumes:
              - {name: drive, persistentVolumeClaim: {claimName: training}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: boosting-code
data:
  train.py: |
    import os

    import numpy as np
    import ray.train
    import xgboost
    from ray.train.xgboost import RayTrainReportCallback, XGBoostTrainer

    ROUNDS = int(os.environ["ROUNDS"])


    def train_model():
        features = np.random.RandomState(ray.train.get_context().get_world_rank()).normal(size=(4000, 8))
        dtrain, checkpoint = xgboost.DMatrix(features, features[:, 0] * features[:, 1]), ray.train.get_checkpoint()
        model = RayTrainReportCallback.get_model(checkpoint) if checkpoint else None
        remaining_rounds = ROUNDS - (model.num_boosted_rounds() if model else 0)
        xgboost.train({}, dtrain, remaining_rounds, xgb_model=model, callbacks=[RayTrainReportCallback(frequency=3)])


    XGBoostTrainer(
        train_model,
        scaling_config=ray.train.ScalingConfig(num_workers=2, resources_per_worker={"CPU": 2}),
        run_config=ray.train.RunConfig(
            name="boosting", storage_path=os.environ["STORAGE"], failure_config=ray.train.FailureConfig(max_failures=1)
        ),
    ).fit()
