"""The public tables. Data rows whose index from 0 is 4 modulo 5 are the test rows."""

from dataclasses import dataclass


@dataclass
class Table:
    file: str
    target: str
    metric: str
    has_header: bool = True

    def halves(self, data, scratch):
        """The paths of the rows to upload and of the test rows, each as the file spells them."""
        lines = [x for x in (data / self.file).read_bytes().splitlines(keepends=True) if x.strip()]
        header, rows = lines[: self.has_header], lines[self.has_header :]
        paths = [
            scratch / f"{self.file.replace('/', '-')}.{half}.csv" for half in ("train", "test")
        ]
        for path, is_test in zip(paths, (False, True), strict=True):
            path.write_bytes(
                b"".join(header + [x for i, x in enumerate(rows) if (i % 5 == 4) == is_test])
            )
        return paths


TABLES = {
    "adult": Table("adult.data", "column_15", "log_loss", has_header=False),
    "housing": Table("housing.csv", "median_house_value", "rmse"),
    "telco": Table("Telco-Customer-Churn.csv", "Churn", "log_loss"),
    "mammography": Table("mammography.csv", "column_7", "auc", has_header=False),
    "sms": Table("SMSSpamCollection", "column_1", "f1", has_header=False),
}
