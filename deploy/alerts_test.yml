# Run with: promtool test rules deploy/alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a counter that rises, is born with its count, or stays
    interval: 1m
    input_series:
      - {series: 'towline_route_removed_total{instance="rises", target="hub", reason="expired"}', values: 0x20 50x40}
      - {series: 'towline_route_removed_total{instance="born", target="#", reason="expired"}', values: _x21 50x40}
      - {series: 'towline_route_removed_total{instance="stays", target="hub", reason="expired"}', values: 50x60}
      - {series: 'towline_route_removed_total{instance="zero", target="hub", reason="expired"}', values: _x21 0x40}
      - {series: 'towline_route_removed_total{instance="healthy", target="hub", reason="forwarded"}', values: 0+9x60}
      - {series: 'towline_removed_total{instance="rises", reason="unroutable"}', values: 0x20 100x40}
      - {series: 'towline_removed_total{instance="born", reason="unroutable"}', values: _x21 100x40}
      - {series: 'towline_queue_removed_total{instance="born", queue="new", reason="rejected"}', values: _x21 1x40}
      - {series: 'towline_queue_removed_total{instance="born", queue="new", reason="damaged"}', values: _x21 1x40}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="TowlineRouteLosingMessages", instance="rises"}', value: 1}
          - {labels: '{alertname="TowlineRouteLosingMessages", instance="born"}', value: 1}
          - {labels: '{alertname="TowlineUnroutableMessages", instance="rises"}', value: 1}
          - {labels: '{alertname="TowlineUnroutableMessages", instance="born"}', value: 1}
          - {labels: '{alertname="TowlineDeadLetters", instance="born"}', value: 1}
          - {labels: '{alertname="TowlineDamagedMessages", instance="born"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="TowlineDamagedMessages"}', value: 1}

  - name: a transaction that stays in doubt, and a stream of them that do not
    interval: 1m
    input_series:
      - {series: 'towline_oldest_prepared_transaction_age_seconds{instance="stuck"}', values: 0+60x10}
      - {series: 'towline_oldest_prepared_transaction_age_seconds{instance="busy"}', values: 1x10}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="TowlineTransactionInDoubt", instance="stuck"}', value: 1}

  - name: only the leader's word on a member counts
    interval: 1m
    input_series:
      - {series: 'towline_cluster_leading{instance="a"}', values: 1x20}
      - {series: 'towline_cluster_leading{instance="b"}', values: 0x20}
      - {series: 'towline_cluster_member_disk_full{instance="a", member="b"}', values: 1x20}
      - {series: 'towline_cluster_member_disk_full{instance="b", member="b"}', values: 1x20}
      - {series: 'towline_cluster_member_stale{instance="a", member="b"}', values: 0x20}
      - {series: 'towline_cluster_member_stale{instance="a", member="c"}', values: 1x20}
    promql_expr_test:
      - expr: count by (alertname, member) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="TowlineMemberDiskFull", member="b"}', value: 1}
          - {labels: '{alertname="TowlineStaleConfiguration", member="c"}', value: 1}
