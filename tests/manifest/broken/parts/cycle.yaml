include: ../include_cycle.yaml
