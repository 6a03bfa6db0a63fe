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
    messages_tab_read_only_enabled: false
  shortcuts:
    - name: Why is this queued?
      type: message
      callback_id: why_queued
      description: Explains the job that this message names
  slash_commands:
    - command: /whyqueued
      description: Why is my job still queued?
      usage_hint: "[NAME | list | triage | check 2x8 h100 | queue | pools | waits | help]"
      should_escape: false
      url: https://whyqueued.example.com/slack/events
oauth_config:
  scopes:
    bot:
      - app_mentions:read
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
      - app_mention
      - message.im
