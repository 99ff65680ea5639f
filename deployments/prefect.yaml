# For a Prefect work pool whose workers have a GPU and tcops installed:
#
#   prefect work-pool create gpu --type process
#   prefect deploy --all --prefect-file deployments/prefect.yaml
#   TCOPS_CONFIG=/etc/tcops/tcops.toml prefect worker start --pool gpu
#
# Settings come from the worker's environment, so none is stored in Prefect.
name: tcops
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: .

deployments:
  - name: tcops
    entrypoint: tcops.flows.cycle.scheduled_cycle
    work_pool: {name: gpu}
    schedules: [{cron: "0 0,12 * * *", timezone: UTC}]
  - name: tcops
    entrypoint: tcops.flows.backfill.backfill_cycles
    work_pool: {name: gpu}
  - name: tcops
    entrypoint: tcops.flows.verification.running_verification
    work_pool: {name: gpu}
