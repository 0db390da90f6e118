# packaging/build sets the variables, and runs nfpm from the repository's root.
name: towline
arch: ${DEB_ARCH}
platform: linux
version: ${DEB_VERSION}
version_schema: none
section: net
priority: optional
maintainer: The Towline authors
homepage: https://github.com/towline-mq/towline
license: Apache-2.0
description: |
  message broker for JMS, AMQP 1.0, OpenWire, STOMP and RocketMQ clients
  Towline serves queues and topics from one static binary, and confirms a
  persistent message only once it is on the disk.
depends: [passwd]
contents:
  - src: ${DEB_BINARY}
    dst: /usr/bin/towline
    expand: true
    file_info: { mode: 0755 }
  - src: packaging/deb/towline.service
    dst: /usr/lib/systemd/system/towline.service
    file_info: { mode: 0644 }
  - src: packaging/deb/towline.toml
    dst: /etc/towline/towline.toml
    type: config|noreplace
    file_info: { mode: 0644 }
  - src: LICENSE
    dst: /usr/share/doc/towline/copyright
    file_info: { mode: 0644 }
  - src: CHANGELOG.md
    dst: /usr/share/doc/towline/CHANGELOG.md
  - src: docs/*.md
    dst: /usr/share/doc/towline/
    file_info: { mode: 0644 }
scripts:
  postinstall: packaging/deb/postinst
  preremove: packaging/deb/prerm
  postremove: packaging/deb/postrm
