apiVersion: v2
name: greeter
description: The Greeting kind, and a placeholder for its operator
version: 0.1.0
