apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  annotations:
    {{- toYaml .Values.annotations | nindent 4 }}
spec:
  selector:
    app: {{ .Release.Name }}
  ports:
    - port: 80
