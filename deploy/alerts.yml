# Prometheus alert rules for Towline. They expect the scrape job to be named "towline".
# The queue "#" is the sum of those without series of their own.
#
# increase() misses the counts that a series is born with: those of a new queue, or from before a broker's
# first scrape. So the rules on counters also take a series that is above 0 and was absent a window ago.
groups:
  - name: towline
    rules:
      - alert: TowlineDown
        expr: up{job="towline"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: "It is down, recovering, or refusing the scraper's login. /readyz says which."

      - alert: TowlineRefusingSends
        expr: towline_refusing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses sends"
          description: "Its disk or memory is full. 'towline status' says which; consume, purge or raise the limit."

      - alert: TowlineIndexesNearLimit
        expr: towline_index_bytes / towline_index_limit_bytes > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The indexes of {{ $labels.instance }} take {{ $value | humanizePercentage }} of their memory"
          description: "At the limit, sends are refused. 'towline status' says what holds the memory."

      - alert: TowlineDamagedMessages
        expr: >
          sum by (job, instance, queue, reason) (
            increase(towline_queue_removed_total{reason="damaged"}[1h]) > 0
            or (towline_queue_removed_total{reason="damaged"} > 0 unless towline_queue_removed_total{reason="damaged"} offset 1h)
          )
        labels: {severity: critical}
        annotations:
          summary: "Messages of {{ $labels.queue }} failed their checksum"
          description: "The log names the files. Check the disk, and run 'towline store verify'."

      - alert: TowlineTransactionInDoubt
        expr: towline_oldest_prepared_transaction_age_seconds > 300
        labels: {severity: warning}
        annotations:
          summary: "A transaction at {{ $labels.instance }} has been in doubt for {{ $value | humanizeDuration }}"
          description: "Its messages are withheld. Start its transaction manager's recovery, or see 'towline transaction list'."

      - alert: TowlinePullGroupStalled
        expr: >
          towline_pull_group_oldest_message_age_seconds > 3600
          and towline_pull_group_paused == 0
          and on (instance, group) increase(towline_pull_group_passed_total{reason="acknowledged"}[1h]) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} has a lag, and has committed nothing for an hour"
          description: "Its topic must keep all that it has not finished. 'towline why' gives the cause; delete a group that is no longer used."

      - alert: TowlineQueueStalled
        expr: >
          towline_queue_consumers > 0
          and towline_queue_paused == 0
          and towline_queue_oldest_message_age_seconds > 600
          and on (instance, queue) towline_queue_messages{state=~"ready|blocked|in-flight"} > 0
          and on (instance, queue) increase(towline_queue_removed_total{reason="acknowledged"}[10m]) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The consumers of {{ $labels.queue }} acknowledge nothing"
          description: "Ask 'towline why' about the queue."

      - alert: TowlineQueueWithoutConsumers
        expr: >
          towline_queue_messages{state="ready", queue!~"DLQ|routing[.]errors|#"} > 0
          and on (instance, queue) towline_queue_consumers == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.queue }} has {{ $value }} messages and no consumer"
          description: "Start a consumer, or delete the queue if it is abandoned."

      - alert: TowlineGroupHeld
        expr: towline_queue_messages{state="held"} > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "An ordering group of {{ $labels.queue }} waits for an operator"
          description: "'towline group list --held' names it; retry it or skip its first message."

      - alert: TowlineDeadLetters
        expr: >
          sum by (instance, queue) (
            increase(towline_queue_removed_total{reason=~"max-deliveries|rejected"}[15m]) > 0
            or (towline_queue_removed_total{reason=~"max-deliveries|rejected"} > 0 unless towline_queue_removed_total{reason=~"max-deliveries|rejected"} offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.queue }} has given up on messages"
          description: "Browse its dead-letter queue, mend the cause, and use 'towline message retry'."

      - alert: TowlineProducersBlocked
        expr: towline_queue_blocked_sends > 0 or towline_topic_blocked_sends > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Sends to {{ $labels.queue }}{{ $labels.topic }} wait for room"
          description: "A queue or a subscription is at max_messages or max_bytes."

      - alert: TowlineRouteDown
        expr: towline_route_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The route from {{ $labels.instance }} to {{ $labels.target }} is down"
          description: "'towline route list' gives the cause."

      - alert: TowlineRouteLosingMessages
        expr: >
          sum by (instance, target, reason) (
            increase(towline_route_removed_total{reason=~"expired|dropped"}[15m]) > 0
            or (towline_route_removed_total{reason=~"expired|dropped"} > 0 unless towline_route_removed_total{reason=~"expired|dropped"} offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: "Messages for {{ $labels.target }} left their backlog as {{ $labels.reason }}"
          description: "'towline route list' says why they waited. The target # is for those that had no target yet."

      - alert: TowlineUnroutableMessages
        expr: >
          sum by (instance) (
            increase(towline_removed_total{reason="unroutable"}[15m]) > 0
            or (towline_removed_total{reason="unroutable"} > 0 unless towline_removed_total{reason="unroutable"} offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has found no broker to take some messages"
          description: "They are in its error queue, unless that is turned off. Mend the cause, and use 'towline message retry'."

      - alert: TowlineRouteBacklogNearLimit
        expr: towline_route_backlog_bytes / (towline_route_backlog_limit_bytes > 0) > 0.8
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The backlog for {{ $labels.target }} is at {{ $value | humanizePercentage }} of its cap"
          description: "At the cap, the route takes no more messages."

      - alert: TowlineNoLeader
        expr: towline_cluster_has_leader == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} knows of no leader, and serves no client"
          description: "'towline cluster' at that member, or its log, says which members it cannot reach."

      - alert: TowlineMemberDiskFull
        expr: towline_cluster_member_disk_full == 1 and on (instance) towline_cluster_leading == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The disk of the member {{ $labels.member }} is full"
          description: "It falls behind, so the cluster may not survive the loss of another member. Free space, or drain the queues."

      - alert: TowlineStaleConfiguration
        expr: towline_cluster_member_stale == 1 and on (instance) towline_cluster_leading == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The configuration of the member {{ $labels.member }} is not the one in force"
          description: "Give every member the same settings, and reload them. 'towline cluster' shows which differ."

      - alert: TowlineMemberMissing
        expr: (towline_cluster_member_up == 0 or towline_cluster_member_lag_entries > 10000) and on (instance) towline_cluster_leading == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The member {{ $labels.member }} is down, or far behind"
          description: "The cluster has less to spare until it is back. 'towline cluster' shows the members."
