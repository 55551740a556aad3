# The directories under dags/sql whose sidecars are synced. `scratch` is left out on purpose.
- staging
- dw1
- dw2
