envs:
  ROBOTLB_LOG_LEVEL: INFO
serviceAccount:
  permissions: []
