from aamrt_spark.cli import main

main()
