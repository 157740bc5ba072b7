# Create the app at https://api.slack.com/apps with "From a manifest". docs/slack.md has the steps.
display_information:
  name: Inquest
  description: Investigates alerts, proves each statement, and offers a fix for you to approve.
  background_color: "#2b2980"
features:
  bot_user:
    display_name: inquest
oauth_config:
  scopes:
    bot:
      - chat:write
      # To read its own messages back, in public and in private channels.
      - channels:history
      - groups:history
      # To turn a channel's name into the id that reading needs.
      - channels:read
      - groups:read
settings:
  # For clicks over HTTP instead, set this to false and add the request_url.
  socket_mode_enabled: true
  interactivity:
    is_enabled: true
    # request_url: https://inquest.example.com/slack/actions
