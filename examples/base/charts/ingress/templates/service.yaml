apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector:
    app: {{ .Release.Name }}
  ports:
    {{- range .Values.service.ports }}
    - {name: port-{{ . }}, port: {{ . }}}
    {{- end }}
