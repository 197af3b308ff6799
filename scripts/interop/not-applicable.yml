# Checks of the conformance suite that a server with only its own tools cannot pass. Every other
# check in these scenarios must pass, and the suite fails if one of these starts to.
server:
  # They call diagnostic tools that only the suite's own server has.
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  - server-stateless:sep-2575-http-server-no-independent-requests-on-stream
  - server-stateless:sep-2575-server-no-log-without-loglevel
  # They list prompts and resources, which our servers do not declare.
  - caching:sep-2549-prompts-list-caching-hints
  - caching:sep-2549-resources-list-caching-hints
  - caching:sep-2549-resources-templates-list-caching-hints
