"""Words that some engine reserves, or reads as a value. Quoting too many does no harm."""

_WORDS = """
access accessible account add aes128 aes256 all allowoverwrite alter analyse analyze and anti any
array as asc asensitive asof assert_rows_modified asymmetric at audit authorization auto
autoincrement az64 backup before begin between bigint binary binary_double_infinity
binary_double_nan binary_float_infinity binary_float_nan bit blanksasnull blob boolean both break
browse bulk by bytedict bzip2 call cascade case cast change char character check checkpoint close
clustered coalesce collate collation column column_value columns comment commit compress compute
concurrently condition connect connect_by_iscycle connect_by_isleaf connect_by_root connection
constraint contains containstable continue convert create credentials cross cube cume_dist current
current_catalog current_database current_date current_path current_role current_schema current_time
current_timestamp current_user current_user_id currval cursor database databases date day_hour
day_microsecond day_minute day_second dbcc dbtimezone deallocate dec decimal declare default
deferrable define deflate defrag delayed delete delta delta32k dense_rank deny desc describe
deterministic disable disk distinct distinctrow distributed div do double drop dual dump each else
elseif empty emptyasnull enable enclosed encode encryption end enum errlvl escape escaped except
exclude exclusive exec execute exists exit explain explicit external extract false fetch file
fillfactor filter final first_value float float4 float8 following for force foreign format freetext
freetexttable freeze from full fulltext function generated get glob global globaldict256
globaldict64k goto grant graph_table group grouping grouping__id grouping_id groups gscluster gzip
hash having high_priority holdlock hour_microsecond hour_minute hour_second identified identifier
identity identity_insert identitycol if ignore ilike immediate in increment index indexed inf infile
infinity initial initially inner inout insensitive insert int int1 int2 int3 int4 int8 integer
intersect interval into io_after_gtids io_before_gtids is isnull issue iterate join json_array
json_exists json_object json_query json_serialize json_table json_value key keys kill lag lambda
last_value lateral lead leading leave left level like limit linear lineno lines listagg load
localtime localtimestamp lock long longblob longtext lookup loop low_priority lun luns lzo lzop map
master_bind master_ssl_verify_server_cert match match_condition maxextents maxvalue mediumblob
mediumint mediumtext merge middleint minus minute_microsecond minute_second mlslabel mod mode
modifies modify mostly16 mostly32 mostly8 nan national natural nchar nested_table_id new nextval no
no_write_to_binlog noaudit nocheck nocompress nonclustered none normalize not nothing notnull nowait
nth_value ntile null nullif nulls number numeric of off offline offset offsets oid old on online
only open opendatasource openquery openrowset openxml optimize optimizer_costs option optionally or
ora_rowscn order organization out outer outfile over overlaps overlay parallel partition pctfree
percent percent_rank permissions pivot pivot_longer pivot_wider placing plan position positional
preceding precision prepare prewhere primary print prior proc procedure proto public purge qualify
raise raiserror range rank raw read read_write readratio reads readtext real reconfigure recover
recursive references regexp rejectlog release rename repeat replace replication require resignal
resort resource respect restore restrict return returning revert revoke right rlike rollback rollup
row row_number rowcount rowguidcol rowid rownum rows rule sample save schema schemas
second_microsecond securityaudit select semantickeyphrasetable semanticsimilaritydetailstable
semanticsimilaritytable semi sensitive separator session session_user sessiontimezone set setof
settings setuser share show shutdown signal similar size skip smallint snapshot some spatial
specific sql sql_big_result sql_calc_found_rows sql_small_result sqlexception sqlstate sqlwarning
ssl start starting statistics stored straight_join struct substring successful summarize symmetric
synonym sysdate system system_user systimestamp table tablesample tag tdes terminated text255
text32k textsize then time timestamp timestamp_ltz timestamp_ntz tinyblob tinyint tinytext to top
trailing tran transaction treat trigger trim true truncate truncatecolumns try_cast try_convert
tsequal tuple type uescape uid unbounded undo union unique unknown unlock unnest unpack unpivot
unsigned update updatetext usage use user using utc_date utc_time utc_timestamp validate values
varbinary varchar varchar2 varcharacter variadic varying verbose view virtual waitfor wallet when
whenever where while window with within without write writetext xmlattributes xmlconcat xmlelement
xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable xor year_month
zerofill
"""

RESERVED = frozenset(_WORDS.split())
