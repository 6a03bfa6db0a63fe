"""One module for each rule of kube-scheduler. `diagnosis.fit` lists them."""
