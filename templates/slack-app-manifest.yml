display_information:
  name: catalog-sync
  description: Replies in a pull request's thread with what changes in DataHub.
features:
  bot_user:
    display_name: catalog-sync
oauth_config:
  scopes:
    bot:
      - chat:write
      - channels:history # to find the thread; for a private channel, groups:history instead
settings:
  org_deploy_enabled: false
  socket_mode_enabled: false
  token_rotation_enabled: false
