# `make dist` runs this: it sets the variables, and writes bin/share first.
version: 2
project_name: berth

# Every run is a snapshot, which needs no tag and no remote, and publishes nothing.
snapshot:
  version_template: "{{ .Env.VERSION }}"

builds:
  - &build
    id: berth
    main: ./cmd/berth
    binary: bin/berth
    env: [CGO_ENABLED=0]
    targets: [linux_amd64, linux_arm64]
    # As PORTABLE in the Makefile, so that the two share a build cache. With QUICK, this platform shares the tests'.
    flags:
      - '{{ if not (and .Env.QUICK (eq .Os .Runtime.Goos) (eq .Arch .Runtime.Goarch)) }}-trimpath{{ end }}'
      - '{{ if not (and .Env.QUICK (eq .Os .Runtime.Goos) (eq .Arch .Runtime.Goarch)) }}-gcflags=all=-dwarf=false{{ end }}'
    ldflags: ["-s -w -X main.release={{ .Version }}"]
    # The Linux builds are the guests too.
    hooks:
      post:
        - mkdir -p dist/built
        - ln "{{ .Path }}" dist/built/berth-{{ .Os }}-{{ .Arch }}
  - <<: *build
    id: mac
    targets: [darwin_amd64, darwin_arm64]
    skip: '{{ ne .Env.QUICK "" }}'

# An archive is laid out as a prefix is. An engine may be of either architecture, so
# each has every guest that its own binary cannot be.
archives:
  - name_template: "berth_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    wrap_in_directory: true
    builds_info: &program {owner: root, group: root, mode: 0755}
    files:
      - src: &guests 'dist/built/berth-linux-{{ if eq .Os "darwin" }}*{{ else if eq .Arch "amd64" }}arm64{{ else }}amd64{{ end }}'
        dst: lib/berth
        strip_parent: true
        info: *program
      - {src: bin/share, dst: share, info: &data {owner: root, group: root, mode: 0644}}
      - {src: README.md, dst: share/doc/berth, strip_parent: true, info: *data}
      - {src: docs, dst: share/doc/berth/docs, info: *data}

# It runs no script and changes no AppArmor policy: see docs/install.md.
nfpms:
  - formats: [deb]
    file_name_template: "berth_{{ .Version }}_{{ .Arch }}"
    maintainer: Berth <berth@example.invalid>
    section: devel
    priority: optional
    description: |-
      sandbox, model and chat channel for an AI agent
      Berth runs an agent on bubblewrap, Docker or Podman, and keeps every key out
      of its sandbox. It can be killed at any instant, and resumed.
    recommends: [bubblewrap (>= 0.5), ca-certificates]
    suggests: [docker.io | podman]
    bindir: /usr
    contents:
      - {src: *guests, dst: /usr/lib/berth/, file_info: {mode: 0755}}
      - {src: bin/share/man/man1/*, dst: /usr/share/man/man1/}
      - {src: bin/share/bash-completion/completions/berth, dst: /usr/share/bash-completion/completions/}
      - {src: bin/share/zsh/site-functions/_berth, dst: /usr/share/zsh/vendor-completions/}
      - {src: bin/share/fish/vendor_completions.d/berth.fish, dst: /usr/share/fish/vendor_completions.d/}
      - {src: README.md, dst: /usr/share/doc/berth/, file_info: {mode: 0644}}
      - {src: docs/*.md, dst: /usr/share/doc/berth/docs/, file_info: {mode: 0644}}
      - {src: docs/images/*, dst: /usr/share/doc/berth/docs/images/, file_info: {mode: 0644}}

checksum:
  name_template: checksums.txt
