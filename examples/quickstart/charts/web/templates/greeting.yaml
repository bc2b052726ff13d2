apiVersion: quickstart.bctl.io/v1
kind: Greeting
metadata:
  name: {{ .Release.Name }}
spec:
  message: {{ .Values.message | quote }}
