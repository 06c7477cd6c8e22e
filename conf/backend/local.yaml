dask: false
address: null
timeout: 5
