rule_files:
  - ../../../packaging/prometheus/alerts.yml

tests:
  - name: a finding names its holder, function and line, and is the only alert for its growth
    interval: 1m
    input_series:
      - series: heaptap_finding_growth_bytes_per_second{instance="a", comm="shop", kind="held", holder="cache", type="Page", function="remember"}
        values: 65536x70
      - series: heaptap_finding_info{instance="a", comm="shop", kind="held", holder="cache", type="Page", function="remember", place="shop.c:18"}
        values: 1x70
      - {series: 'heaptap_finding_growth_bytes_per_second{instance="a", comm="db", kind="unreachable"}', values: 20480x70}
      - {series: 'heaptap_finding_growth_bytes_per_second{instance="a", comm="db", kind="files"}', values: 900000x70}
      - {series: 'heaptap_finding_growth_bytes_per_second{instance="a", comm="pg", kind="shared"}', values: 900000x70}
      - {series: 'heaptap_finding_ceiling_bytes{instance="a", comm="pg", kind="shared"}', values: 8000000000x70}
      - {series: 'heaptap_process_resident_growth_bytes_per_second{instance="a", comm="pg", pid="9"}', values: 900000x70}
      - {series: 'heaptap_callsite_growth_bytes_per_second{instance="a", comm="shop", function="remember"}', values: 20000x70}
      - {series: 'heaptap_process_resident_growth_bytes_per_second{instance="a", comm="shop", pid="7"}', values: 70000x70}
      - {series: 'heaptap_oom_killed_max_resident_bytes{instance="a", comm="shop"}', values: 1024x70}
    alert_rule_test:
      - {eval_time: 19m, alertname: HeaptapMemoryGrows, exp_alerts: []}
      - eval_time: 21m
        alertname: HeaptapMemoryGrows
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, comm: shop, kind: held, holder: cache, type: Page, function: remember}
            exp_annotations:
              summary: In shop, cache gains 64kiB every second, in Page, from remember at shop.c:18
              description: &see_evidence 'See the evidence and the time left with: heaptap report http://a/explain'
          - exp_labels: {severity: warning, instance: a, comm: db, kind: unreachable}
            exp_annotations: {summary: 'In db, unreachable memory gains 20kiB every second', description: *see_evidence}
      - {eval_time: 62m, alertname: HeaptapFunctionLeaks, exp_alerts: []}
      - {eval_time: 62m, alertname: HeaptapProcessGrows, exp_alerts: []}
      - eval_time: 62m
        alertname: HeaptapOomKill
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, comm: shop}
            exp_annotations:
              summary: The OOM killer ended shop, which had reached 1kiB
              description: 'What grew most was cache, from remember. See its last figures with: heaptap report http://a/snapshot'

  - name: a leak fires; a cache that fills, a trickle and the remainder do not
    interval: 1m
    input_series:
      - series: heaptap_callsite_growth_bytes_per_second{instance="a", comm="shop", function="remember"}
        values: 65536x40
      - series: heaptap_callsite_info{instance="a", comm="shop", function="remember", file="shop.c", line="18"}
        values: 1x40
      - series: heaptap_callsite_growth_bytes_per_second{instance="a", comm="shop", function="lib\"x.so+0x10"}
        values: 65536x40
      - series: heaptap_callsite_growth_bytes_per_second{instance="a", comm="shop", function="warm_cache"}
        values: 900000x20 0x20
      - series: heaptap_callsite_growth_bytes_per_second{instance="a", comm="shop", function="trickle"}
        values: 12000x40
      - series: heaptap_callsite_growth_bytes_per_second{instance="a", comm="shop", function="[other]"}
        values: 65536x40
    alert_rule_test:
      - {eval_time: 20m, alertname: HeaptapFunctionLeaks, exp_alerts: []}
      - eval_time: 31m
        alertname: HeaptapFunctionLeaks
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, comm: shop, function: remember}
            exp_annotations:
              summary: remember at shop.c:18 in shop keeps 64kiB more every second
              description: 'See its stacks with: heaptap report http://a/snapshot'
          - exp_labels: {severity: warning, instance: a, comm: shop, function: lib"x.so+0x10}
            exp_annotations:
              summary: lib"x.so+0x10 in shop keeps 64kiB more every second
              description: 'See its stacks with: heaptap report http://a/snapshot'

  - name: one leak raises one alert
    interval: 1m
    input_series:
      - {series: 'heaptap_process_resident_growth_bytes_per_second{instance="a", comm="shop", pid="7"}', values: 70000x70}
      - {series: 'heaptap_callsite_growth_bytes_per_second{instance="a", comm="shop", function="keep"}', values: 65536x70}
      - {series: 'heaptap_process_resident_growth_bytes_per_second{instance="a", comm="db", pid="8"}', values: 1048576x70}
      - {series: 'heaptap_callsite_growth_bytes_per_second{instance="a", comm="db", function="log"}', values: 20000x70}
      - {series: 'heaptap_heap_traced_processes{instance="a", comm="db"}', values: 1x70}
      - {series: 'heaptap_heap_blind_spot{instance="a", comm="db", cause="untraced_growth"}', values: 1x70}
    alert_rule_test:
      - eval_time: 16m
        alertname: HeaptapBlindSpot
        exp_alerts:
          - exp_labels: {severity: info, instance: a, comm: db, cause: untraced_growth}
            exp_annotations:
              summary: 'The heap figures of db cannot be relied on: untraced_growth'
              description: >-
                On a, heaptap explain db measures its memory by other means.
                For details: heaptap report http://a/snapshot
      - {eval_time: 62m, alertname: HeaptapBlindSpot, exp_alerts: []}
      - eval_time: 62m
        alertname: HeaptapProcessGrows
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, comm: db, pid: '8'}
            exp_annotations:
              summary: The RSS of db grows by 1MiB every second
              description: >-
                Its traced heap does not account for that (untraced_growth).
                On a, find the cause with: heaptap explain 8

  - name: selectors that match nothing fire, and a restart of the service does not
    interval: 1m
    input_series:
      - {series: 'heaptap_processes{instance="a"}', values: 0x20}
      - {series: 'heaptap_processes{instance="b"}', values: 1x14 0 0 1}
    alert_rule_test:
      - eval_time: 16m
        alertname: HeaptapFollowsNothing
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: The selectors of heaptap on a match no process
              description: >-
                The service is down, or is not called what comm says.
                The first lines of the log name each selector that matched nothing.

  - name: growth of RSS must last an hour in one process
    interval: 1m
    input_series:
      - series: heaptap_process_resident_growth_bytes_per_second{instance="a", comm="shop", pid="7"}
        values: 1048576x70
      - series: heaptap_process_resident_growth_bytes_per_second{instance="a", comm="cc1", pid="8"}
        values: 1048576x40 stale
      - series: heaptap_process_resident_growth_bytes_per_second{instance="a", comm="cc1", pid="[other]"}
        values: 1048576x70
    alert_rule_test:
      - {eval_time: 59m, alertname: HeaptapProcessGrows, exp_alerts: []}
      - eval_time: 61m
        alertname: HeaptapProcessGrows
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, comm: shop, pid: '7'}
            exp_annotations:
              summary: The RSS of shop grows by 1MiB every second
              description: 'On a, find the cause with: heaptap explain 7'

  - name: an OOM kill fires at once, and ends with its series
    interval: 1m
    input_series:
      - series: heaptap_oom_killed_max_resident_bytes{instance="a", comm="shop"}
        values: _ _ 2147483648x4 stale
    alert_rule_test:
      - {eval_time: 1m, alertname: HeaptapOomKill, exp_alerts: []}
      - eval_time: 2m
        alertname: HeaptapOomKill
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, comm: shop}
            exp_annotations:
              summary: The OOM killer ended shop, which had reached 2GiB
              description: 'See its last figures with: heaptap report http://a/snapshot'
      - {eval_time: 8m, alertname: HeaptapOomKill, exp_alerts: []}

  - name: a process at the default budget is not over it
    interval: 1m
    input_series:
      - {series: 'heaptap_overhead_ratio{instance="a", comm="shop"}', values: 0.25x15}
      - {series: 'heaptap_overhead_ratio{instance="a", comm="redis"}', values: 0.021x15}
    alert_rule_test:
      - eval_time: 11m
        alertname: HeaptapOverBudget
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, comm: shop}
            exp_annotations:
              summary: Probes add 25% to the time of shop
              description: On a, look for exact or budget in the settings of the daemon.

  - name: lasting losses fire, and one burst does not
    interval: 1m
    input_series:
      - {series: 'heaptap_lost_events_total{instance="a", reason="block_table_full"}', values: 0+10x20}
      - {series: 'heaptap_lost_events_total{instance="a", reason="buffer_full"}', values: 0 5000x20}
    alert_rule_test:
      - eval_time: 18m
        alertname: HeaptapLosesEvents
        exp_alerts:
          - exp_labels: {severity: info, instance: a, reason: block_table_full}
            exp_annotations:
              summary: 'heaptap keeps losing events: block_table_full'
              description: On a, heaptap_heap_caveat says whose figures are incomplete.

  - name: a daemon that stays away fires under any job; a restart and another job do not
    interval: 1m
    input_series:
      - {series: 'up{job="heaptap", instance="a"}', values: 1 0x10}
      - {series: 'up{job="heaptap", instance="b"}', values: 1x5 0 0 1}
      - {series: 'up{job="heaptap/heaptap", instance="c"}', values: 0x10}
      - {series: 'up{job="pods", instance="d"}', values: 1 0x10}
      - {series: 'heaptap_processes{job="pods", instance="d"}', values: 5 stale}
      - {series: 'up{job="node", instance="a"}', values: 0x10}
    alert_rule_test:
      - eval_time: 7m
        alertname: HeaptapDown
        exp_alerts:
          - exp_labels: {severity: warning, job: heaptap, instance: a}
            exp_annotations:
              summary: heaptap on a does not answer
              description: &see_log 'Its log says why: journalctl -u heaptap, or kubectl logs for a pod'
          - exp_labels: {severity: warning, job: heaptap/heaptap, instance: c}
            exp_annotations: {summary: heaptap on c does not answer, description: *see_log}
          - exp_labels: {severity: warning, job: pods, instance: d}
            exp_annotations: {summary: heaptap on d does not answer, description: *see_log}
