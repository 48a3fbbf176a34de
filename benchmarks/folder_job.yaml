apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: mime-type}
spec: {uses: mime-type}
---
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: image-metadata}
spec: {uses: image-metadata}
---
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: text-extractor}
spec: {uses: text-extractor}
---
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: thumbnail}
spec: {uses: thumbnail, handles: {mimeTypes: [image/jpeg]}}
