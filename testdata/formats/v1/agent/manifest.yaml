format: 1
name: scribe
title: "Scribe: every key of format 1"
package: "@example/scribe"
version: 1.10.0
node: 22.10
image: node:24-bookworm
needs: [git, /bin/sh]
apis: [messages, chat]
maker: anthropic
context: 8192

env:
  SCRIBE_MODEL: "{{model}}"
  SCRIBE_WINDOW: "{{context}}"
  SCRIBE_QUIET: true

files:
  scribe/route.json: |
    {
      "window": {{context}}, "answer": {{output}},
      "model": {{json model}}, "url": "{{url}}/v1"
    }
  ~/.scriberc: |
    include {{config}}/scribe/route.json

service:
  command: [scribe, serve, "--api={{api}}"]
  ready: http://127.0.0.1:7000/ready

launch: [scribe, "--window={{context}}", "{{workdir}}"]

turn:
  command: [scribe, say]
  continue: [scribe, say, "--in={{session}}"]
  input: '{"text": {{json prompt}}}'
  special: /!
  escape: " "
  reply: {path: parts.0.text, when: {type: reply}}
  session: {path: id}
  errors:
    - {path: error.message}
  gone: no such session
