# Alerts on the metrics of heaptap daemon. 12288 bytes a second are about a GiB a day.
groups:
  - name: heaptap
    rules:
      # The file and line are looked up for the text. As labels, they would restart the alert whenever they changed.
      - alert: HeaptapFunctionLeaks
        expr: heaptap_callsite_growth_bytes_per_second{function!="[other]"} > 12288
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.function }}
            {{- with printf "heaptap_callsite_info{instance=%q, comm=%q, unit=%q, container=%q, function=%q}"
            $labels.instance $labels.comm $labels.unit $labels.container $labels.function | query }}
            at {{ . | first | label "file" }}:{{ . | first | label "line" }}{{ end }}
            in {{ $labels.comm }} keeps {{ $value | humanize1024 }}B more every second
          description: 'See its stacks with: heaptap report http://{{ $labels.instance }}/snapshot'

      # Silent where the alert above accounts for half of the growth or more.
      - alert: HeaptapProcessGrows
        expr: |
          heaptap_process_resident_growth_bytes_per_second{pid!="[other]"} > 12288
          unless
          heaptap_process_resident_growth_bytes_per_second <= ignoring (pid) group_left ()
            2 * sum without (function) (heaptap_callsite_growth_bytes_per_second{function!="[other]"} > 12288)
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: 'The RSS of {{ $labels.comm }} grows by {{ $value | humanize1024 }}B every second'
          description: >-
            {{ $group := printf "{instance=%q, comm=%q, unit=%q, container=%q}"
            $labels.instance $labels.comm $labels.unit $labels.container }}
            {{- if printf "heaptap_heap_traced_processes%s > 0" $group | query -}}
            Its traced heap does not account for that
            {{- range printf "heaptap_heap_blind_spot%s" $group | query }} ({{ .Labels.cause }}){{ end }}.
            See which part grows, and the next step, with:
            heaptap report http://{{ $labels.instance }}/snapshot -p {{ $labels.pid }}
            {{- else -}}
            On {{ $labels.instance }}, find the cause with: heaptap attach -p {{ $labels.pid }} --pages -d 60s
            {{- end }}

      # Gives way to the alert above, which names the same cause.
      - alert: HeaptapBlindSpot
        expr: |
          heaptap_heap_blind_spot
          unless on (instance, comm, unit, container) ALERTS{alertname="HeaptapProcessGrows", alertstate="firing"}
        for: 15m
        labels:
          severity: info
        annotations:
          summary: 'The heap figures of {{ $labels.comm }} cannot be relied on: {{ $labels.cause }}'
          description: >-
            {{ if eq $labels.cause "untraced_growth" "unprobed_allocator" "moved_code" -}}
            Set pages = true in the daemon's config, to see which code makes RSS grow.
            {{- else if eq $labels.cause "shared_memory" -}}
            Find the shared mapping that grows with pmap -x.
            {{- else -}}
            Go by heaptap_process_resident_bytes instead.
            {{- end }}
            For details: heaptap report http://{{ $labels.instance }}/snapshot

      - alert: HeaptapOomKill
        expr: heaptap_oom_killed_max_resident_bytes
        labels:
          severity: critical
        annotations:
          summary: 'The OOM killer ended {{ $labels.comm }}, which had reached {{ $value | humanize1024 }}B'
          description: 'See its last figures with: heaptap report http://{{ $labels.instance }}/snapshot'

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

      - alert: HeaptapFollowsNothing
        expr: heaptap_processes == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: 'The selectors of heaptap on {{ $labels.instance }} match no process'
          description: 'The service is down, or is not called what comm says. The first lines of the log name each selector that matched nothing.'

      # Under a job that it shares with others, heaptap is known by what it served before.
      - alert: HeaptapDown
        expr: up{job=~"(.*/)?heaptap"} == 0 or (up == 0 and on (job, instance) count_over_time(heaptap_processes[1d]))
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: 'heaptap on {{ $labels.instance }} does not answer'
          description: 'Its log says why: journalctl -u heaptap, or kubectl logs for a pod'
