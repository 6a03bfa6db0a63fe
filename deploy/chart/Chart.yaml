apiVersion: v2
name: whyqueued
description: A Slack bot that tells people why their GPU job on Kubernetes is still queued
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.29.0-0"
