apiVersion: v2
name: web
description: A web server with a Service and a Greeting
version: 0.1.0
