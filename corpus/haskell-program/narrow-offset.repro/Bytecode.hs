{-# LANGUAGE GADTs, GHCForeignImportPrim, LinearTypes, MagicHash, UnboxedSums,
             UnboxedTuples, UnliftedDatatypes, UnliftedFFITypes, UnliftedNewtypes #-}
{-# OPTIONS_GHC -fobject-code -fbyte-code-and-object-code -O0 #-}
module Bytecode where
import GHC.Exts
import GHC.Int
import GHC.Word
import Support

witnessBytecode :: () -> ()
witnessBytecode unit = opaque (opaque unit)

type T0 = Int#

consume1 :: Env -> Seen
consume1 e =
  case case ballast e of { Ballast m1 m2 _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ _)))))))))))))))))))))))))))))))))) ->
    case -7046029254386353131# of { !r3 ->
    case kept " 5a ba11a57"# (SeeWord8 m1 (SeeLifted peekBox m2 End)) of { _ ->
    r3 } } } of { !x4 ->
  (SeeInt x4 End) }
