# Only core integrations are awarded a tier. This file tracks how Magpie follows the rules.
rules:
  # Bronze
  action-setup: done
  appropriate-polling:
    status: done
    comment: Prices are read every five minutes and at each slot, and pushed to the entities.
  brands:
    status: done
    comment: The icons are in the integration's own brand folder.
  common-modules: done
  config-flow: done
  config-flow-test-coverage: done
  dependency-transparency:
    status: done
    comment: All requirements are open source and come from PyPI.
  docs-actions: done
  docs-conditions:
    status: exempt
    comment: It has no conditions of its own.
  docs-high-level-description: done
  docs-installation-instructions: done
  docs-removal-instructions: done
  docs-triggers:
    status: exempt
    comment: It has no triggers of its own. The manual covers those of its event entity.
  entity-event-setup: done
  entity-unique-id: done
  has-entity-name: done
  runtime-data: done
  test-before-configure: done
  test-before-setup:
    status: done
    comment: >-
      Setup checks the database and the strategy. It does not wait for the venue or a model, because
      an outage belongs in the diary and the halt must work through one. A refused key starts reauth.
  unique-config-entry:
    status: done
    comment: A Kraken account has one live portfolio. Paper portfolios need different names.

  # Silver
  action-exceptions: done
  config-entry-unloading: done
  docs-configuration-parameters: done
  docs-installation-parameters: done
  entity-unavailable:
    status: exempt
    comment: >-
      The entities show Magpie's own books, which an outage does not take away. A value that cannot
      be known is unknown, one at an old price is marked stale, and the problem sensor turns on.
  integration-owner:
    status: todo
    comment: The manifest's codeowners needs the GitHub name of whoever publishes Magpie.
  log-when-unavailable:
    status: done
    comment: Each problem is logged once when it begins, and once when it clears.
  parallel-updates: done
  reauthentication-flow: done
  test-coverage: done

  # Gold
  devices: done
  diagnostics: done
  discovery:
    status: exempt
    comment: Exchanges and model providers cannot be discovered.
  discovery-update-info:
    status: exempt
    comment: Nothing is discovered.
  docs-data-update: done
  docs-examples: done
  docs-known-limitations: done
  docs-supported-devices:
    status: done
    comment: The manual lists the venues and the providers.
  docs-supported-functions: done
  docs-troubleshooting: done
  docs-use-cases: done
  dynamic-devices:
    status: done
    comment: An arm gets its device when it is added, and a coin its sensors when it joins the universe or is bought.
  entity-category:
    status: done
    comment: None has one. The halt, the problem sensor and the statuses are what users watch most.
  entity-device-class:
    status: done
    comment: Amounts do without the monetary class, whose statistics have no mean.
  entity-disabled-by-default:
    status: exempt
    comment: No entity is noisy or only of technical interest.
  entity-translations: done
  exception-translations: done
  icon-translations: done
  reconfiguration-flow: done
  repair-issues: done
  stale-devices:
    status: done
    comment: An arm's device goes with its subentry, and a coin's sensors when it is sold or leaves the universe.

  # Platinum
  async-dependency:
    status: done
    comment: All requests are asynchronous. feedparser, numpy and pandas only compute.
  inject-websession:
    status: done
    comment: Every client uses Home Assistant's aiohttp or httpx client. python-kraken-sdk only writes and signs requests.
  strict-typing:
    status: todo
    comment: Magpie passes mypy --strict, but the rule also wants types from feedparser, which has none.
