# Alerts on the metrics of heaptap daemon. 12288 bytes a second are about a GiB a day.
groups:
  - name: heaptap
    rules:
      - alert: HeaptapFunctionLeaks
        expr: heaptap_callsite_growth_bytes_per_second{function!="[other]"} > 12288
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.function }} in {{ $labels.comm }} keeps {{ $value | humanize1024 }}B more every second'
          description: 'On {{ $labels.instance }}, see its stacks with: heaptap top --connect /run/heaptap.sock'

      - alert: HeaptapProcessGrows
        expr: heaptap_process_resident_growth_bytes_per_second{pid!="[other]"} > 12288
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: 'The RSS of {{ $labels.comm }} grows by {{ $value | humanize1024 }}B every second'
          description: 'On {{ $labels.instance }}, find the cause with: heaptap attach -p {{ $labels.pid }} --pages -d 60s'

      - alert: HeaptapOomKill
        expr: heaptap_oom_killed_max_resident_bytes
        labels:
          severity: critical
        annotations:
          summary: 'The OOM killer ended {{ $labels.comm }}, which had reached {{ $value | humanize1024 }}B'
          description: 'On {{ $labels.instance }}, /snapshot holds its last figures.'

      # Half as much again as the default budget. Change it with the budget.
      - alert: HeaptapOverBudget
        expr: heaptap_overhead_ratio > 0.03
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: 'Probes add {{ $value | humanizePercentage }} to the time of {{ $labels.comm }}'
          description: 'On {{ $labels.instance }}, look for exact or budget in the settings of the daemon.'

      - alert: HeaptapLosesEvents
        expr: rate(heaptap_lost_events_total[5m]) > 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: 'heaptap keeps losing events: {{ $labels.reason }}'
          description: 'On {{ $labels.instance }}, heaptap_heap_caveat says whose figures are incomplete.'

      - alert: HeaptapDown
        expr: up{job="heaptap"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: 'heaptap on {{ $labels.instance }} does not answer'
          description: 'Its log says why: journalctl -u heaptap'
