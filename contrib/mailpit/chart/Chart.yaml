apiVersion: v2
name: mailpit
description: A mail server that keeps what it is sent, and shows it in a browser
version: 1.0.0
appVersion: v1.21.8
