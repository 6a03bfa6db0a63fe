# Replace whyqueued.example.com, then paste into "Create an app > From a manifest".
display_information:
  name: whyqueued
  description: Tells you why your GPU job is still queued
features:
  bot_user:
    display_name: whyqueued
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: true
  slash_commands:
    - command: /whyqueued
      description: Why is my job still queued?
      usage_hint: "[NAME | list | check 2x8 h100 | queue | pools | help]"
      should_escape: false
      url: https://whyqueued.example.com/slack/events
oauth_config:
  scopes:
    bot:
      - channels:history
      - channels:read
      - chat:write
      - commands
      - files:write
      - groups:history
      - groups:read
      - im:history
      - im:write
      - users:read
      - users:read.email
settings:
  socket_mode_enabled: false
  org_deploy_enabled: false
  interactivity:
    is_enabled: true
    request_url: https://whyqueued.example.com/slack/events
  event_subscriptions:
    request_url: https://whyqueued.example.com/slack/events
    bot_events:
      - app_home_opened
