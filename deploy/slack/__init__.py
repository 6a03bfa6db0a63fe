"""The Slack app manifests. They are packaged so that `whyqueued init` can link to one."""
