# Alerts on the metrics of heaptap daemon. 12288 bytes a second are about a GiB a day.
groups:
  - name: heaptap
    rules:
      # Files and lines are looked up for the text. As labels, they would restart an alert whenever they changed.
      - alert: HeaptapMemoryGrows
        expr: |
          heaptap_finding_growth_bytes_per_second{kind!="files", function!="[other]"} > 12288
          unless heaptap_finding_ceiling_bytes
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: >-
            In {{ $labels.comm }}, {{ or $labels.holder (printf "%s memory" $labels.kind) }}
            gains {{ $value | humanize1024 }}B every second
            {{- with $labels.type }}, in {{ . }}{{ end }}
            {{- with $labels.function }}, from {{ . }}{{ end }}
            {{- with printf "heaptap_finding_info{instance=%q, comm=%q, unit=%q, container=%q, function=%q, holder=%q}"
            $labels.instance $labels.comm $labels.unit $labels.container $labels.function $labels.holder | query }}
            at {{ . | first | label "place" }}{{ end }}
          description: 'See the evidence and the time left with: heaptap report http://{{ $labels.instance }}/explain'

      # For heaps that are traced but not explained.
      - alert: HeaptapFunctionLeaks
        expr: |
          heaptap_callsite_growth_bytes_per_second{function!="[other]"} > 12288
          unless on (instance, comm, unit, container) ALERTS{alertname="HeaptapMemoryGrows", alertstate="firing"}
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

      # Silent where an alert above accounts for half of the growth or more.
      - alert: HeaptapProcessGrows
        expr: |
          heaptap_process_resident_growth_bytes_per_second{pid!="[other]"} > 12288
          unless
          heaptap_process_resident_growth_bytes_per_second <= ignoring (pid) group_left ()
            2 * sum without (function) (heaptap_callsite_growth_bytes_per_second{function!="[other]"} > 12288)
          unless
          heaptap_process_resident_growth_bytes_per_second <= on (instance, comm, unit, container) group_left ()
            2 * sum by (instance, comm, unit, container)
              (heaptap_finding_growth_bytes_per_second{kind!="files", function!="[other]"} > 12288)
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
            {{ end -}}
            On {{ $labels.instance }}, find the cause with: heaptap explain {{ $labels.pid }}

      # Gives way to the alerts above, which name the same cause.
      - alert: HeaptapBlindSpot
        expr: |
          heaptap_heap_blind_spot
          unless on (instance, comm, unit, container)
            ALERTS{alertname=~"HeaptapMemoryGrows|HeaptapProcessGrows", alertstate="firing"}
        for: 15m
        labels:
          severity: info
        annotations:
          summary: 'The heap figures of {{ $labels.comm }} cannot be relied on: {{ $labels.cause }}'
          description: >-
            On {{ $labels.instance }}, heaptap explain {{ $labels.comm }} measures its memory by other means.
            For details: heaptap report http://{{ $labels.instance }}/snapshot

      - alert: HeaptapOomKill
        expr: heaptap_oom_killed_max_resident_bytes
        labels:
          severity: critical
        annotations:
          summary: 'The OOM killer ended {{ $labels.comm }}, which had reached {{ $value | humanize1024 }}B'
          description: >-
            {{ with printf "topk(1, heaptap_finding_growth_bytes_per_second{instance=%q, comm=%q, unit=%q, container=%q} > 0)"
            $labels.instance $labels.comm $labels.unit $labels.container | query }}{{ $found := (first .).Labels -}}
            What grew most was {{ or $found.holder (printf "%s memory" $found.kind) }}
            {{- with $found.function }}, from {{ . }}{{ end }}.
            {{ end -}}
            See its last figures with: heaptap report http://{{ $labels.instance }}/snapshot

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
