format: 1
name: basic
title: "Basic: built in, with a shell"
version: 1
needs: [/bin/sh]
apis: [chat, messages]

turn:
  command: ["{{berth}}", basic-agent, "--api={{api}}", "--tools={{tools}}", "--conversation={{conversation}}"]
