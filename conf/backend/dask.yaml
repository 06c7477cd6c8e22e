dask: true
address: null
timeout: 5
