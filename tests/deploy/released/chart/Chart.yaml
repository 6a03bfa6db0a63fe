apiVersion: v2
name: whyqueued
description: A Slack bot that tells people why their GPU job on Kubernetes is still queued
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
