version: "2"

run:
  build-tags: [interop]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gocritic
    - godox
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars

  settings:
    gocritic:
      disabled-checks: [ifElseChain]

    staticcheck:
      dot-import-whitelist: [github.com/towline-mq/towline/test/harness]

    nolintlint:
      require-specific: true

    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: the caller of a state machine tells it the time

    # Imports point down this list, and never sideways:
    #
    #   cli
    #   the root package      client
    #   route
    #   front ends, cluster
    #   listener, admin
    #   gateway
    #   core                  config
    #   engine, replica       auth, transport
    #   record
    #   queue                 topology
    #   store
    #   message, broker
    #   ordered, policy, amqp, stomp, openwire, rocketmq, filter
    #
    # Each rule denies the whole module and allows the layers beneath. Tests are
    # exempt, since they may drive a package through the ones above it.
    depguard:
      rules:
        bottom:
          list-mode: lax
          files:
            - "**/internal/budget/*.go"
            - "**/internal/ordered/**"
            - "**/internal/policy/**"
            - "**/internal/pool/**"
            - "**/internal/retention/**"
            - "**/internal/amqp/**"
            - "**/internal/filter/**"
            - "**/internal/openwire/**"
            - "**/internal/rocketmq/**"
            - "**/internal/stomp/**"
            - "!$test"
          deny: &upward
            - pkg: github.com/towline-mq/towline
              desc: imports point down the layers listed in .golangci.yml
          allow:
            - github.com/towline-mq/towline/internal/pool
        broker:
          list-mode: lax
          files: ["**/internal/broker/**", "!$test"]
          deny: *upward
          allow:
            - github.com/towline-mq/towline/internal/policy
        message:
          list-mode: lax
          files: ["**/internal/message/**", "!$test"]
          deny: *upward
          allow:
            - github.com/towline-mq/towline/internal/amqp
            - github.com/towline-mq/towline/internal/filter
            - github.com/towline-mq/towline/internal/ordered
            - github.com/towline-mq/towline/internal/policy
        store:
          list-mode: lax
          files: ["**/internal/store/**", "!$test"]
          deny: *upward
          allow:
            - github.com/towline-mq/towline/internal/ordered
            - github.com/towline-mq/towline/internal/store
        queue:
          list-mode: lax
          files: ["**/internal/queue/**", "!$test"]
          deny: *upward
          allow:
            - github.com/towline-mq/towline/internal/budget
            - github.com/towline-mq/towline/internal/filter
            - github.com/towline-mq/towline/internal/message
            - github.com/towline-mq/towline/internal/ordered
            - github.com/towline-mq/towline/internal/policy
            - github.com/towline-mq/towline/internal/store
        topology:
          list-mode: lax
          files: ["**/internal/topology/**", "!$test"]
          deny: *upward
          allow:
            - github.com/towline-mq/towline/internal/broker
            - github.com/towline-mq/towline/internal/policy
        record:
          list-mode: lax
          files: ["**/internal/record/**", "!$test"]
          deny: *upward
          allow:
            - github.com/towline-mq/towline/internal/broker
            - github.com/towline-mq/towline/internal/policy
            - github.com/towline-mq/towline/internal/queue
            - github.com/towline-mq/towline/internal/retention
            - github.com/towline-mq/towline/internal/topology
        engine:
          list-mode: lax
          files: ["**/internal/engine/**", "!$test"]
          deny: *upward
          allow:
            - github.com/towline-mq/towline/internal/budget
            - github.com/towline-mq/towline/internal/broker
            - github.com/towline-mq/towline/internal/filter
            - github.com/towline-mq/towline/internal/message
            - github.com/towline-mq/towline/internal/ordered
            - github.com/towline-mq/towline/internal/policy
            - github.com/towline-mq/towline/internal/pool
            - github.com/towline-mq/towline/internal/queue
            - github.com/towline-mq/towline/internal/retention
            - github.com/towline-mq/towline/internal/record
            - github.com/towline-mq/towline/internal/store
            - github.com/towline-mq/towline/internal/topology
        replica:
          list-mode: lax
          files: ["**/internal/replica/**", "!$test"]
          deny: *upward
          allow:
            - github.com/towline-mq/towline/internal/policy
            - github.com/towline-mq/towline/internal/store
        cluster:
          list-mode: lax
          files: ["**/internal/cluster/**", "!$test"]
          deny: *upward
          allow:
            - github.com/towline-mq/towline/internal/admin/api
            - github.com/towline-mq/towline/internal/budget
            - github.com/towline-mq/towline/internal/core
            - github.com/towline-mq/towline/internal/gateway
            - github.com/towline-mq/towline/internal/listener
            - github.com/towline-mq/towline/internal/pool
            - github.com/towline-mq/towline/internal/replica
            - github.com/towline-mq/towline/internal/store
            - github.com/towline-mq/towline/internal/transport
        core:
          list-mode: lax
          files: ["**/internal/core/**", "!$test"]
          deny: *upward
          allow:
            - github.com/towline-mq/towline/internal/budget
            - github.com/towline-mq/towline/internal/auth
            - github.com/towline-mq/towline/internal/broker
            - github.com/towline-mq/towline/internal/replica
            - github.com/towline-mq/towline/internal/engine
            - github.com/towline-mq/towline/internal/filter
            - github.com/towline-mq/towline/internal/message
            - github.com/towline-mq/towline/internal/ordered
            - github.com/towline-mq/towline/internal/policy
            - github.com/towline-mq/towline/internal/pool
            - github.com/towline-mq/towline/internal/queue
            - github.com/towline-mq/towline/internal/retention
            - github.com/towline-mq/towline/internal/store
            - github.com/towline-mq/towline/internal/topology
        # The gateway knows no wire format but the stored one, and only the core knows of the engine.
        gateway:
          list-mode: lax
          files: ["**/internal/gateway/**", "!$test"]
          deny: *upward
          allow:
            - github.com/towline-mq/towline/internal/budget
            - github.com/towline-mq/towline/internal/auth
            - github.com/towline-mq/towline/internal/broker
            - github.com/towline-mq/towline/internal/core
            - github.com/towline-mq/towline/internal/filter
            - github.com/towline-mq/towline/internal/message
            - github.com/towline-mq/towline/internal/policy
            - github.com/towline-mq/towline/internal/pool
            - github.com/towline-mq/towline/internal/queue
            - github.com/towline-mq/towline/internal/store
            - github.com/towline-mq/towline/internal/transport
        listener:
          list-mode: lax
          files: ["**/internal/listener/**", "!$test"]
          deny: *upward
          allow:
            - github.com/towline-mq/towline/internal/gateway
            - github.com/towline-mq/towline/internal/transport
        # A front end reaches the broker only through the gateway.
        front-ends:
          list-mode: lax
          files: ["**/internal/frontend/**", "!$test"]
          deny: *upward
          allow:
            - github.com/towline-mq/towline/internal/amqp
            - github.com/towline-mq/towline/internal/auth
            - github.com/towline-mq/towline/internal/broker
            - github.com/towline-mq/towline/internal/filter
            - github.com/towline-mq/towline/internal/frontend/openwire/transcode
            - github.com/towline-mq/towline/internal/frontend/rocketmq/
            - github.com/towline-mq/towline/internal/frontend/serial
            - github.com/towline-mq/towline/internal/gateway
            - github.com/towline-mq/towline/internal/listener
            - github.com/towline-mq/towline/internal/message
            - github.com/towline-mq/towline/internal/openwire
            - github.com/towline-mq/towline/internal/policy
            - github.com/towline-mq/towline/internal/pool
            - github.com/towline-mq/towline/internal/rocketmq
            - github.com/towline-mq/towline/internal/stomp
            - github.com/towline-mq/towline/internal/transport
        admin:
          list-mode: lax
          files: ["**/internal/admin/**", "!$test"]
          deny: *upward
          allow:
            - github.com/towline-mq/towline/internal/budget
            - github.com/towline-mq/towline/internal/admin/
            - github.com/towline-mq/towline/internal/amqp
            - github.com/towline-mq/towline/internal/auth
            - github.com/towline-mq/towline/internal/broker
            - github.com/towline-mq/towline/internal/config
            - github.com/towline-mq/towline/internal/core
            - github.com/towline-mq/towline/internal/filter
            - github.com/towline-mq/towline/internal/gateway
            - github.com/towline-mq/towline/internal/message
            - github.com/towline-mq/towline/internal/ordered
            - github.com/towline-mq/towline/internal/policy
            - github.com/towline-mq/towline/internal/queue
            - github.com/towline-mq/towline/internal/replica
            - github.com/towline-mq/towline/internal/store
            - github.com/towline-mq/towline/internal/transport
        auth:
          list-mode: lax
          files: ["**/internal/auth/**", "**/internal/transport/**", "!$test"]
          deny: *upward
          allow:
            - github.com/towline-mq/towline/internal/amqp
            - github.com/towline-mq/towline/internal/broker
            - github.com/towline-mq/towline/internal/policy
        route:
          list-mode: lax
          files: ["**/internal/route/**", "!$test"]
          deny: *upward
          allow:
            - github.com/towline-mq/towline/internal/amqp
            - github.com/towline-mq/towline/internal/auth
            - github.com/towline-mq/towline/internal/broker
            - github.com/towline-mq/towline/internal/config
            - github.com/towline-mq/towline/internal/core
            - github.com/towline-mq/towline/internal/frontend/amqp
            - github.com/towline-mq/towline/internal/gateway
            - github.com/towline-mq/towline/internal/listener
            - github.com/towline-mq/towline/internal/transport
        config:
          list-mode: lax
          files: ["**/internal/config/**", "!$test"]
          deny: *upward
          allow:
            - github.com/towline-mq/towline/internal/auth
            - github.com/towline-mq/towline/internal/broker
            - github.com/towline-mq/towline/internal/filter
            - github.com/towline-mq/towline/internal/policy
        client:
          list-mode: lax
          files: ["${config-path}/client/**", "!$test"]
          deny: *upward
          allow:
            - github.com/towline-mq/towline/internal/amqp
            - github.com/towline-mq/towline/internal/message
            - github.com/towline-mq/towline/internal/policy
            - github.com/towline-mq/towline/internal/transport
        root:
          list-mode: lax
          files: ["${config-path}/*.go", "!$test"]
          deny:
            - pkg: github.com/towline-mq/towline/internal/cli
              desc: the command line is built on the embedding API
            - pkg: github.com/towline-mq/towline/client
              desc: the broker does not depend on its client
        state-machines:
          list-mode: lax
          files:
            - "**/internal/queue/**"
            - "**/internal/topology/**"
            - "**/internal/record/**"
            - "**/internal/engine/**"
            - "**/internal/replica/**"
            - "**/internal/frontend/**"
            - "!$test"
          allow: [net/url]
          deny:
            - pkg: os
              desc: a state machine has no files
            - pkg: syscall
              desc: a state machine has no files
            - pkg: net
              desc: a state machine has no sockets
            - pkg: sync
              desc: a state machine has one owner and no goroutines
        no-sockets:
          list-mode: lax
          files: ["**/internal/gateway/**", "!$test"]
          deny:
            - pkg: net
              desc: the listener owns the sockets
        black-box:
          list-mode: lax
          files: ["${config-path}/test/**"]
          deny:
            - pkg: github.com/towline-mq/towline/internal
              desc: these suites see only what a user sees
          # Go has no other OpenWire client. The codec is checked against the real client's frames.
          allow:
            - github.com/towline-mq/towline/internal/openwire

  exclusions:
    presets: [std-error-handling]
    paths: [node_modules]
    rules:
      - linters: [forbidigo]
        path-except: ^internal/(queue|topology|record|engine|replica)/
      - linters: [forbidigo]
        path: _test\.go$
      # The harness is the vocabulary of the suites.
      - linters: [revive]
        path: ^test/.*_test\.go$
        text: "^dot-imports:"
      # Only the public packages owe a comment on every exported name.
      - linters: [revive]
        path: ^internal/
        text: "^exported: exported .* should have comment"
